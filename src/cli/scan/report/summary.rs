//! The leftovers, added up by check, team and namespace.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{Check, Finding, Report, Size, team};

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Sum {
    pub count: usize,
    /// When the oldest became a leftover.
    pub oldest: Option<Timestamp>,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Default)]
pub(super) struct Summary<'a> {
    pub all: Sum,
    pub checks: BTreeMap<Check, Sum>,
    pub teams: BTreeMap<&'a str, Sum>,
    pub namespaces: BTreeMap<&'a str, Sum>,
    pub unstamped: usize,
}

impl Sum {
    fn add(&mut self, finding: &Finding) {
        self.count += 1;
        self.oldest = self.oldest.into_iter().chain(finding.since).min();
        self.size = finding.size.into_iter().chain([self.size]).sum();
    }
}

impl Report<'_> {
    pub(super) fn summary(&self) -> Summary<'_> {
        let mut summary = Summary::default();
        for finding in self.leftovers() {
            summary.all.add(finding);
            summary.checks.entry(finding.check).or_default().add(finding);
            summary.teams.entry(team(finding)).or_default().add(finding);
            summary.namespaces.entry(self.namespace(finding.object)).or_default().add(finding);
        }
        summary.unstamped = self.findings.len() - summary.all.count;
        summary
    }
}

/// Those with the most leftovers first.
pub(super) fn ranked<K: Copy>(sums: &BTreeMap<K, Sum>) -> Vec<(K, Sum)> {
    let mut ranked = Vec::from_iter(sums.iter().map(|(key, sum)| (*key, *sum)));
    ranked.sort_by_key(|(_, sum)| Reverse(sum.count));
    ranked
}
