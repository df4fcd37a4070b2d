//! Deployment tools, run for real.
