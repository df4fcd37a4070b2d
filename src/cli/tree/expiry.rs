//! When an object expires, and what holds that back.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    anchor::expiry_hold,
    cli::deadline,
    inventory::{Graph, Index, Installation},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Expires {
    /// Unless it is renewed or used. `None` until the server has seen the Anchor, or while only its use counts.
    at: Option<Timestamp>,
    deadline: String,
    notice_given: bool,
    held: Option<String>,
    /// Why it has no time yet.
    #[serde(skip)]
    pending: &'static str,
}

impl Expires {
    /// Of an Anchor, or of the object that references one.
    pub fn of(graph: &Graph, index: Index, installation: &Installation) -> Option<Self> {
        let node = &graph[index];
        let referenced = || {
            node.references.iter().find_map(|reference| match graph.with_uid(&reference.uid) {
                Some(owner) => graph[owner].anchor(),
                None => graph.tombstone(node, reference).map(|tombstone| &tombstone.anchor),
            })
        };
        let (spec, status) = node.anchor().or_else(referenced)?;
        let (expiry, status) = (spec.expiry.as_deref()?, status.expiry.as_deref());
        // A copy has the reference but not the deadline.
        if node.anchor().is_none() && status.is_some_and(|it| !expiry.is_for(it, &node.name)) {
            return None;
        }
        // The status shows a hold only once the notice is due.
        let held = installation.hold(expiry_hold, spec, node.namespace.as_deref()).map(String::from);
        let spared = graph.tombstone_of(node, &node.uid).and_then(|it| it.anchor.1.expiry.as_deref());
        let held = held.or(spared.map(|it| match (&it.used_by, &it.at) {
            (Some(user), _) => format!("{user} uses it"),
            (None, at) => {
                format!("it was in use; its delay ends at {}", at.as_ref().map(|at| at.0).unwrap_or_default())
            }
        }));
        let pending = match status.filter(|_| expiry.unused.is_some()) {
            Some(status) if status.used_by.is_some() => "not while it is in use",
            Some(_) => "not until it has been seen in use",
            None => "not yet known",
        };
        Some(Self {
            pending,
            at: status.and_then(|status| Some(status.at.as_ref()?.0)),
            deadline: deadline::of_anchor(expiry),
            notice_given: status.is_some_and(|status| status.noticed_at.is_some()),
            held: held.or_else(|| status?.held.clone()),
        })
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    pub fn text(&self) -> String {
        let at = self.at.map_or(self.pending.into(), |at| format!("{at:.0}"));
        let notice = if self.notice_given { "; it has had its notice" } else { "" };
        let terms = if self.deadline == format!("at {at}") { "a fixed time" } else { &self.deadline };
        let held = self.held.as_ref().map(|why| format!(", but it is held as {why}")).unwrap_or_default();
        format!("{at} ({terms}{notice}){held}")
    }
}
