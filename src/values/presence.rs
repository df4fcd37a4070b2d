//! What a read of an owner showed.

use super::count;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Presence {
    Exists(Living),
    /// A live 404 that names this very object.
    Gone,
    /// Anything else, with its cause.
    Unknown(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Living {
    pub uid: String,
    pub terminating: bool,
    /// It is terminating, and its dependents are to stay.
    pub orphaning: bool,
    /// The part of its `prune-below` that counts.
    pub prune_below: Option<i64>,
}

impl Presence {
    pub fn living(&self) -> Option<&Living> {
        if let Self::Exists(living) = self { Some(living) } else { None }
    }
}

/// An owner's `prune-below`, and the annotation in which the webhook confirms that it saw it raised.
#[derive(Clone, Copy)]
pub struct PruneBelow<'a> {
    pub uid: &'a str,
    pub written: Option<&'a str>,
    pub confirmation: Option<&'a str>,
}

impl PruneBelow<'_> {
    /// `None` if it is malformed.
    pub fn written(self) -> Option<i64> {
        count(self.written?, i64::MAX).ok()
    }

    /// The number that counts. A confirmation names the owner's UID, so none survives a copy or a restore.
    pub fn confirmed(self) -> Option<i64> {
        let (uid, number) = self.confirmation?.split_once('/')?;
        let number = count(number, i64::MAX).ok().filter(|_| uid == self.uid)?;
        Some(number.min(self.written()?))
    }

    /// The written number, if it is above the one that counts.
    pub fn unconfirmed(self) -> Option<i64> {
        self.written().filter(|written| Some(*written) > self.confirmed())
    }

    pub fn confirmation_of(self, number: i64) -> String {
        format!("{}/{number}", self.uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prune_below_counts_as_far_as_it_is_confirmed_for_this_owner() {
        let counts = |written, confirmation| PruneBelow { uid: "u", written, confirmation }.confirmed();
        assert_eq!(counts(Some("8"), Some("u/8")), Some(8));
        assert_eq!(counts(Some("9"), Some("u/8")), Some(8));
        assert_eq!(counts(Some("7"), Some("u/8")), Some(7));
        for (written, confirmation) in
            [(Some("8"), None), (Some("8"), Some("other/8")), (None, Some("u/8")), (Some("x"), Some("u/8"))]
        {
            assert_eq!(counts(written, confirmation), None, "{written:?} {confirmation:?}");
        }
    }
}
