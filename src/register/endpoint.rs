//! Where reviews are sent. Each webhook configuration has a path, and tokens, of its own.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    LastCheck,
    Validate,
    Mutate,
}

impl Endpoint {
    /// In the order of registration, so that nothing is tied before its delete would be checked and an
    /// orphaning delete of its owner seen.
    pub const ALL: [Self; 3] = [Self::LastCheck, Self::Validate, Self::Mutate];

    /// Its path without the slash, and its name in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::LastCheck => "last-check",
            Self::Validate => "validate",
            Self::Mutate => "mutate",
        }
    }
}
