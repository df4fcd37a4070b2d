//! One command for many findings.

use super::{Check, Finding, Fix, Scene};

impl Scene<'_> {
    /// The command that deals with this finding and all others of its check for which it returns the same.
    /// It previews. `namespace` narrows it, and `None` is all that was scanned.
    pub fn group_cure(&self, finding: &Finding, namespace: Option<&str>) -> Option<String> {
        let namespace = namespace.or(self.criteria.namespace);
        let mut words = if finding.is_cleanable() {
            let words = ["clean", "--only", finding.check.code()].map(String::from);
            [words.into(), self.criteria.thresholds.flags()].concat()
        } else if finding.fix == Fix::Adopt && matches!(finding.check, Check::Unstamped | Check::OldHistory) {
            vec!["adopt".to_owned()]
        } else {
            return None;
        };
        words.extend(namespace.is_none().then(|| "-A".into()));
        Some(self.shell.ownerstamp(&words, namespace))
    }
}
