//! `ownerstamp scan`.

mod anchors;
mod finding;
mod labels;
mod leftovers;
mod references;
mod report;
mod routes;
mod stamps;
mod trial;

use std::{collections::HashMap, path::PathBuf, process::ExitCode, rc::Rc, sync::Arc};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser},
};

use super::{connection::Connection, naming::not_empty, policy_file, shell::Shell, terminal};
use crate::{
    decide,
    inventory::{Failure, Gap, Graph, Index, Installation, Node, Observation, Query, Survey},
    kinds::Kind,
    object::{Map, Object, opts_out},
    policy::{Mode, Policy, RuleOwner, is_route},
    values::Delay,
};
use finding::{Check, Finding};
use report::Report;

const ANY: &str = "any";
const DENIED: &str = "denied";
const NOT_SCANNED: &str = "not-scanned";

const EXAMPLES: &str = "\
It only reads, and needs no ownerstamp in the cluster. Without --policy it goes by the installed policy, or by
the default one.

Exits with 1 as --fail-on says, and with 2 if it cannot scan at all.

Examples:
  # The leftovers of the whole cluster, each with its cure
  ownerstamp scan

  # What would this policy stamp, deny and tie to what?
  ownerstamp scan --policy new.yaml

  # Fail a CI job on dead routes, or if something could not be read
  ownerstamp scan -n shop --fail-on dead-route,not-scanned -o json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Scan {
    /// Scan only this namespace
    #[arg(short, long, value_name = "NAME", value_parser = not_empty)]
    namespace: Option<String>,
    /// Scan the whole cluster, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Go by this policy as if it were enforced, and show what each of its rules would do
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print JSON, or only the objects' names: KIND/NAME with -n, else NAMESPACE/KIND/NAME
    #[arg(short, long, value_name = "FORMAT", ignore_case = true)]
    output: Option<Format>,
    /// Report only these kinds of finding
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    only: Vec<Check>,
    /// Exit with 1 on these kinds of finding; any is each finding and denial
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = failures())]
    #[arg(num_args = 0..=1, default_missing_value = ANY)]
    fail_on: Vec<String>,
    /// The label to total by, on the object, its controller or its namespace
    #[arg(long, value_name = "KEY", default_value = "team")]
    team_label: String,
    /// How long an Anchor has to be Waiting, or to have existed unused, to be reported
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    anchor_age: Delay,
    /// How many terminated pods in one namespace make a pile
    #[arg(long, value_name = "N", default_value_t = 5)]
    pod_pile: usize,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Json,
    Name,
}

fn failures() -> PossibleValuesParser {
    let checks = Check::value_variants().iter().map(|check| check.code());
    [ANY, DENIED, NOT_SCANNED].into_iter().chain(checks).map(PossibleValue::new).into()
}

/// What every check reads.
struct Scene<'a> {
    options: &'a Scan,
    survey: &'a Survey,
    installation: &'a Installation,
    shell: &'a Shell,
}

/// What is noted of the objects as they pass, beside the graph.
#[derive(Default)]
struct Notes {
    stamps: stamps::Notes,
    routes: Vec<routes::Route>,
    leftovers: leftovers::Notes,
    anchors: anchors::Notes,
    effects: trial::Effects,
    /// How many objects have opted out, or are in a namespace that has.
    opted_out: usize,
    /// The objects that a check may report.
    in_scope: Vec<bool>,
    teams: HashMap<Index, Rc<str>>,
}

impl Scan {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let on_trial = self.policy.as_deref().map(policy_file::read).transpose()?;
        self.connection.run(async |survey| {
            let mut installation = Installation::read(survey, self.namespace.as_deref()).await?;
            let advice = self.advice(&installation);
            if let Some(mut policy) = on_trial {
                policy.rules.iter_mut().for_each(|rule| rule.mode = Mode::Enforce);
                (installation.policy, installation.policy_gap) = (policy, None);
            }
            installation.policy.mode = Mode::Enforce;
            let shell = self.connection.shell();
            let scene = Scene { options: &self, survey, installation: &installation, shell: &shell };
            let report = scene.scan(advice).await?;
            survey.progress.finish_and_clear();
            report.write(&mut terminal::stdout())?;
            Ok(ExitCode::from(u8::from(self.fail_on.iter().any(|what| report.has(what)))))
        })
    }

    /// What has to happen before the cures that call `adopt` do anything.
    fn advice(&self, installation: &Installation) -> Option<&'static str> {
        if !installation.is_installed {
            Some("ownerstamp is not installed in this cluster, and adopt needs it.")
        } else if self.policy.is_some() {
            Some("adopt stamps by the installed policy, so install this one first.")
        } else {
            (installation.policy.mode == Mode::Audit)
                .then_some("The policy is in audit mode, where adopt adds nothing.")
        }
    }
}

impl<'a> Scene<'a> {
    async fn scan(&'a self, advice: Option<&'static str>) -> Result<Report<'a>, Failure> {
        let (survey, namespace) = (self.survey, self.options.namespace.as_deref());
        let query = |kind: &Kind| Query { namespace, whole: self.needs_whole(kind), ..Query::default() };
        let mut notes = Notes::default();
        let lists = survey.kinds(namespace).map(|kind| (kind, query(kind)));
        let graph = Graph::read(survey, lists, |index, node, object, json| {
            self.note(&mut notes, index, node, object, json)
        })
        .await?;

        let mut gaps = graph.gaps.clone();
        gaps.extend(survey.stale_gaps().chain(self.installation.namespace_gap()));
        gaps.extend(
            self.installation
                .policy_gap
                .clone()
                .map(|gap| Gap { what: "old history".into(), cause: format!("{}: {}", gap.what, gap.cause) }),
        );

        let mut suspects = references::find(self, &graph, &notes.in_scope).await?;
        suspects.extend(routes::find(self, &graph, notes.routes).await?);
        suspects.extend(anchors::find(self, &graph, notes.anchors).await?);
        suspects.extend(leftovers::find(self, &graph, notes.leftovers, &mut gaps).await?);
        // What an opt-out holds back goes when that ends, so it is shown all the same.
        suspects.retain(|it| notes.in_scope[it.object] || it.check == Check::Held);
        let mut findings = self.unchanged(&graph, suspects).await?;
        findings.extend(stamps::find(self, &graph, notes.stamps));

        findings.retain(|it| self.options.only.is_empty() || self.options.only.contains(&it.check));
        findings.sort_by(|a, b| (a.check, graph[a.object].order()).cmp(&(b.check, graph[b.object].order())));
        let mut effects = notes.effects.all;
        effects.sort_by_key(|effect| graph[effect.object].order());
        let Notes { teams, opted_out, .. } = notes;
        Ok(Report { scene: self, graph, findings, effects, teams, opted_out, gaps, advice })
    }

    fn needs_whole(&self, kind: &Kind) -> bool {
        let policy: &Policy = &self.installation.policy;
        let reads_a_name = policy.rules.iter().any(|rule| {
            matches!(
                rule.delete_with,
                Some(RuleOwner::Named { .. } | RuleOwner::RefFrom(_) | RuleOwner::ScaleTarget)
            ) && (rule.matcher.names(kind) || (rule.matcher.kinds.is_empty() && policy.covers(kind)))
        });
        Node::needs_whole(kind) || is_route(kind) || policy.history_field(kind).is_some() || reads_a_name
    }

    fn note(&self, notes: &mut Notes, index: Index, node: &Node, object: &Object, json: &str) {
        let labels = self.namespace_labels(node).filter(|_| !node.is_terminating);
        let is_in_scope = labels.as_ref().is_some_and(|labels| !opts_out(labels) && !object.opts_out());
        notes.in_scope.push(is_in_scope);
        notes.teams.extend(object.label(&self.options.team_label).map(|team| (index, team.into())));
        let Some(labels) = labels else { return };
        notes.opted_out += usize::from(!is_in_scope);
        let creator = decide::creator(object, &node.kind, &self.installation.policy);
        if let Some(adoption) = trial::Adoption::of(self, node, object, creator.as_deref(), json, labels) {
            if self.options.policy.is_some() {
                adoption.note_effects(&mut notes.effects, index, object, json);
            }
            notes.stamps.note(self, index, node, object, &adoption);
        }
        notes.anchors.note(index, node, object);
        if is_in_scope {
            notes.leftovers.note(index, node, object);
            notes.routes.extend(routes::Route::of(index, node, object));
        }
    }

    /// `None` where nothing is reported: in a namespace that is excluded or being deleted.
    fn namespace_labels(&self, node: &Node) -> Option<Arc<Map<'static>>> {
        match node.namespace.as_deref() {
            None => Some(Arc::default()),
            Some(name) if self.installation.settings.excludes(name) => None,
            Some(name) => self.installation.labels_of(name),
        }
    }

    /// The checks have read again what they found missing. An object that was the same before and after
    /// that was so at that very moment too.
    async fn unchanged(&self, graph: &Graph, mut suspects: Vec<Finding>) -> Result<Vec<Finding>, Failure> {
        let seen = self.survey.look_up(suspects.iter().map(|it| graph[it.object].id())).await?;
        suspects.retain(|suspect| {
            let node = &graph[suspect.object];
            matches!(seen.get(&node.id()), Some(Observation::Here { version, .. }) if **version == *node.version)
        });
        Ok(suspects)
    }
}
