//! `kubectl apply` and `kubectl diff`, on the client and on the server.

use super::cases;
use super::scenario::{Tool, for_each_user, play};
use super::workplace::{User, Workplace, difference, quiet, stream};
use crate::support::*;

pub struct Kubectl(&'static str);

pub const CLIENT_SIDE: Kubectl = Kubectl("--server-side=false");
pub const SERVER_SIDE: Kubectl = Kubectl("--server-side=true");

impl Kubectl {
    pub fn apply_text(&self, place: &Workplace, text: &str) {
        quiet(place.run("kubectl", &["apply", self.0, "-f", "-"], text));
    }

    pub fn diff_text(&self, place: &Workplace, text: &str) -> Option<String> {
        difference(place.run("kubectl", &["diff", self.0, "-f", "-"], text), 1)
    }
}

impl Tool for Kubectl {
    const GETS_RULES_OWNERS: bool = true;

    fn apply(&self, place: &Workplace, manifests: &[Value]) {
        self.apply_text(place, &stream(manifests));
    }

    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String> {
        self.diff_text(place, &stream(manifests))
    }
}

#[test]
fn there_is_no_diff_on_the_client_or_on_the_server() {
    for_each_user(|place| {
        let kubectl = match place.user {
            User::Person => CLIENT_SIDE,
            User::Account => SERVER_SIDE,
        };
        play(&kubectl, place, &cases::all(&place.admin));
    });
}
