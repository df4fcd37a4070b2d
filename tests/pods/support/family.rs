//! An owner with one dependent for each kind of ownerReference.

use super::*;

pub struct Family<'a> {
    ns: &'a Session<'a>,
    pub owner: Value,
    pub direct: Value,
    pub anchored: Value,
}

impl<'a> Family<'a> {
    /// `delay` is that of the dependent with an Anchor, which is Bound on return.
    #[track_caller]
    pub fn create(ns: &'a Session<'a>, name: &str, delay: &str) -> Self {
        let owner = ns.create(&service(name));
        let dependent = |kind| config_map(&format!("{name}-{kind}")).delete_with(&format!("service/{name}"));
        let direct = ns.create(&dependent("direct").delay("0s"));
        let anchored = ns.create(&dependent("anchored").delay(delay));
        assert_eq!(direct.owners(), [format!("Service/{name}")]);
        ns.await_anchor(&anchored, "Bound");
        Family { ns, owner, direct, anchored }
    }

    pub fn members(&self) -> [&Value; 3] {
        [&self.owner, &self.direct, &self.anchored]
    }

    #[track_caller]
    pub fn delete_owner(&self) {
        self.ns.delete(&self.owner);
    }

    #[track_caller]
    pub fn assert_goes(&self) {
        self.ns.assert_goes(&self.direct);
        self.ns.assert_goes(&self.anchored);
    }

    #[track_caller]
    pub fn assert_stays(&self) {
        self.ns.assert_stay(&self.members());
    }
}
