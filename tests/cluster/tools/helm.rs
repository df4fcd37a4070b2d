//! Helm 3, which patches on the client, and Helm 4, which applies on the server.

use super::cases::{self, Ask, Case, takes_a_limit};
use super::scenario::{Tool, assert_no_diff, for_each_user, play, settled};
use super::workplace::{Workplace, quiet};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Helm {
    Three,
    Four,
}

impl Helm {
    pub fn run(self, place: &Workplace, args: &[&str], stdin: &str) -> Output {
        place.run(if self == Helm::Three { "helm3" } else { "helm" }, args, stdin)
    }

    /// Either could have come from PATH.
    pub fn assert_version(self, place: &Workplace) {
        let version = self.run(place, &["version", "--short"], "").success();
        assert!(version.starts_with(if self == Helm::Three { "v3." } else { "v4." }), "it is {version}");
    }

    fn upgrade(self, place: &Workplace, manifests: &[Value]) -> Output {
        let chart = repository("tests/fixtures/any-chart");
        let args = ["upgrade", "--install", "app", chart.to_str().unwrap(), "--values", "-"];
        self.run(place, &args, &json!({"objects": manifests}).to_string())
    }
}

impl Tool for Helm {
    const GETS_RULES_OWNERS: bool = false;

    fn apply(&self, place: &Workplace, manifests: &[Value]) {
        quiet(self.upgrade(place, manifests));
    }

    /// Helm has no diff, so this is what a real upgrade changes.
    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String> {
        let read = || settled(&place.admin, manifests).into_iter().map(Value::exported);
        let before = read();
        self.apply(place, manifests);
        let changed = before.zip(read()).filter(|(before, after)| before != after);
        let lines: Vec<_> = changed.map(|(before, after)| format!("- {before}\n+ {after}\n")).collect();
        (!lines.is_empty()).then(|| lines.concat())
    }
}

fn play_through(helm: Helm) {
    for_each_user(|place| {
        let mut cases = cases::all(&place.admin);
        // See `helm_3_gets_a_charts_own_ten_at_the_first_upgrade`.
        cases.retain(|case| helm == Helm::Four || !has_own_ten(case));
        helm.assert_version(place);
        play(&helm, place, &cases);

        let misspelt = deployment("misspelt").with_annotation("ownerstamp.io/delete-wiht", "service/owner");
        let output = helm.upgrade(place, &[misspelt]);
        output.success();
        assert!(output.stderr.contains("delete-wiht"), "a real warning does not show: {output:?}");
    });
}

fn has_own_ten(case: &Case) -> bool {
    case.ever(|ask| ask == Ask::Limit(10))
}

#[test]
fn helm_3_prints_no_warning() {
    play_through(Helm::Three);
}

#[test]
fn helm_4_prints_no_warning() {
    play_through(Helm::Four);
}

/// Its create does not show whether a 10 is the chart's or the default, but its patch does.
#[test]
fn helm_3_gets_a_charts_own_ten_at_the_first_upgrade() {
    for_each_user(|place| {
        let cases = cases::all(&place.admin).into_iter().filter(has_own_ten);
        let manifests: Vec<_> = cases.map(|case| case.manifest(&place.admin.namespace, 0)).collect();
        for limit in [2, 10] {
            Helm::Three.apply(place, &manifests);
            for stored in settled(&place.admin, &manifests) {
                let limit = if takes_a_limit(&place.admin, &stored) { limit } else { 10 };
                assert_eq!(stored.history_limit(), Some(limit), "{stored}");
            }
        }
        assert_no_diff(Helm::Three.diff(place, &manifests), "at the second upgrade");
    });
}
