//! One scan for what to delete.

use std::collections::HashSet;

use super::{Job, Target};
use crate::{
    anchor::AnchorSpec,
    cli::scan::{Criteria, Fix, Found, Scene, Spared},
    inventory::{Failure, Installation, Node, Query},
    object::Object,
    policy::Mode,
    values::OwnerId,
};

pub(super) struct Review {
    pub found: Found,
    /// Whether every object that a delete could take along was read.
    pub sees_all_dependents: bool,
}

impl Job<'_> {
    pub(super) async fn review(&self) -> Result<Review, Failure> {
        let (survey, namespace) = (self.survey, self.namespace);
        // Read each time, so that a namespace's new opt-out counts.
        let mut installation = Installation::read(survey, namespace).await?;
        installation.policy.mode = Mode::Enforce;
        let (only, thresholds) = (self.checks(), &self.options.thresholds);
        let criteria = Criteria { namespace, only, thresholds, team_label: "", is_trial: false };
        let shell = &self.options.connection.shell();
        let mut found = Scene { criteria, survey, installation: &installation, shell }.find().await?;

        let distant = self.distant_owners().await?;
        for finding in found.findings.iter_mut().filter(|it| it.fix == Fix::Delete && it.spared.is_none()) {
            let going = found.graph.dependents(finding.object).iter().chain([&finding.object]);
            let is_named = |id: OwnerId| distant.as_ref().is_some_and(|owners| owners.contains(&id));
            finding.spared =
                going.map(|it| found.graph[*it].id()).any(is_named).then_some(Spared::OwnsOthers);
        }
        let sees_all_dependents =
            distant.is_some() && found.graph.gaps.is_empty() && survey.hidden_group().is_none();
        Ok(Review { found, sees_all_dependents })
    }

    /// The owners that Anchors name anywhere, which a scan of one namespace misses. `None` if that is forbidden.
    async fn distant_owners(&self) -> Result<Option<HashSet<OwnerId>>, Failure> {
        let kinds = self.survey.kinds(None).filter(|kind| self.namespace.is_some() && Node::is_anchor(kind));
        let lists = kinds.map(|kind| (kind, Query { whole: true, ..Query::default() }));
        let mut owners = HashSet::new();
        let note = |_: &_, anchor: &Object, _: &str| {
            owners.extend(anchor.get::<AnchorSpec, _>(&["spec"]).into_iter().flat_map(|spec| spec.owners));
        };
        let gaps = self.survey.list(lists, note).await?;
        Ok(gaps.is_empty().then_some(owners))
    }
}

impl Review {
    /// Each object once, though several checks may have found it.
    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> {
        let mut seen = HashSet::new();
        let findings = self.found.findings.iter().filter(move |finding| seen.insert(finding.object));
        findings.map(|finding| Target { finding, node: &self.found.graph[finding.object] })
    }
}
