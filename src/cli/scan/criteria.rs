//! Where a scan looks, and what it takes for a finding.

use clap::Args;

use super::Check;
use crate::values::Delay;

#[derive(Clone, Copy)]
pub struct Criteria<'a> {
    /// `None` for the whole cluster.
    pub namespace: Option<&'a str>,
    /// Empty for all checks.
    pub only: &'a [Check],
    pub thresholds: &'a Thresholds,
    pub team_label: &'a str,
    /// Whether to work out what each rule of the policy would do.
    pub is_trial: bool,
}

#[derive(Args, Clone)]
pub struct Thresholds {
    /// Pass over leftovers younger than this, so that a deploy under way is not reported
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    pub older_than: Delay,
    /// How long nothing has to be deployed in a namespace for it to be idle
    #[arg(long, value_name = "DURATION", default_value = "30d")]
    pub idle: Delay,
    /// How long an Anchor has to be Waiting, or to have existed unused, to be reported
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    pub anchor_age: Delay,
    /// How many terminated pods in one namespace make a pile
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub pod_pile: usize,
}

impl Criteria<'_> {
    pub fn wants(&self, check: Check) -> bool {
        self.only.is_empty() || self.only.contains(&check)
    }

    pub(super) fn wants_any(&self, checks: &[Check]) -> bool {
        checks.iter().any(|check| self.wants(*check))
    }
}

impl Thresholds {
    /// The flags that make another command judge alike.
    pub(super) fn flags(&self) -> Vec<String> {
        const HOUR: u32 = 3600;
        let delays = [
            ("older-than", self.older_than, HOUR),
            ("idle", self.idle, 30 * 24 * HOUR),
            ("anchor-age", self.anchor_age, HOUR),
        ];
        let changed = delays.into_iter().filter(|(_, delay, default)| delay.0 != *default);
        let pile = (self.pod_pile != 5).then(|| ("pod-pile", self.pod_pile.to_string()));
        let flags = changed.map(|(flag, delay, _)| (flag, delay.to_string())).chain(pile);
        flags.flat_map(|(flag, value)| [format!("--{flag}"), value]).collect()
    }
}
