//! Managed platforms that edit or refuse webhook configurations.
