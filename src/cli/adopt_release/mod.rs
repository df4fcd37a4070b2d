//! `ownerstamp adopt` and `ownerstamp release`: each asks the webhook, object by object, to do the work.

mod anchors;
mod change;
mod difference;
mod mentions;
mod missing_owners;
mod purge;
mod report;
mod rights;
mod select;
mod traces;
mod unused;

use std::{collections::HashSet, process::ExitCode};

use clap::Args;
use futures::{StreamExt, stream};

use super::{connection::Connection, naming::not_empty, users::Users};
use crate::{
    inventory::{Failure, Graph, Installation, Node, Query, Survey},
    kinds::KindName,
};
use mentions::Mentions;
use purge::Stage;
use report::Report;
use select::{Labels, Target};

const ADOPT_EXAMPLES: &str = "\
Without --apply it changes nothing, and shows the result of a server-side dry run. No pod restarts. An operator
may copy its custom resource's labels to pods, so custom resources are adopted only when their kind is named.
So are Namespaces: whoever annotated one may not have been allowed to delete it.

Exits with 1 if an object failed or no webhook answered, and with 2 on bad input.

Examples:
  # What would change in the whole cluster, and how much history would go?
  ownerstamp adopt -A

  # Adopt one namespace, and then its VirtualServices
  ownerstamp adopt -n kubeflow --apply
  ownerstamp adopt -n kubeflow --kind virtualservices --apply";

const RELEASE_EXAMPLES: &str = "\
Without --apply it changes nothing, and shows the result of a server-side dry run. It takes off our owner
references and Job TTLs, opts the objects out, and removes the Anchors that are left unused. No object is deleted
and no pod restarts: custom resources keep their labels unless their kind is named. A Namespace is opted out, with
all that is in it, only when it is named itself.

With --purge nothing is opted out. Every label and annotation under ownerstamp.io/ comes off, your declarations and
opt-outs too. Pod templates and selectors stay as they are, and so do the keys that they rest on.

Exits with 1 if an object failed or something of ours is left, and with 2 on bad input.

Examples:
  # Let this object outlive its owner
  ownerstamp release configmap/settings -n shop --apply

  # Before uninstalling
  ownerstamp release -A --apply

  # After helm uninstall, leave no key of ours
  ownerstamp release -A --purge --apply";

#[derive(Args)]
#[command(after_help = ADOPT_EXAMPLES)]
pub struct Adopt {
    /// Also adopt objects that have opted out or were released, and take their opt-out off
    #[arg(long)]
    include_opted_out: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
#[command(after_help = RELEASE_EXAMPLES)]
pub struct Release {
    /// Take every label and annotation of ours off, also where it was inherited
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Options {
    /// Only these objects: KIND/NAME or NAMESPACE/KIND/NAME each, or KIND and then names
    #[arg(value_name = "KIND/NAME", conflicts_with_all = ["all_namespaces", "selector", "kind"])]
    objects: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = not_empty)]
    namespace: Option<String>,
    /// Every namespace, and cluster-scoped objects
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only objects with these labels, such as app=web,tier!=db
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = not_empty)]
    selector: Option<String>,
    /// Only objects of these kinds (repeatable)
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    kind: Vec<KindName>,
    /// Make the changes
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Adopt { include_opted_out: bool },
    Release,
}

/// One run of either command.
struct Job<'a> {
    verb: Verb,
    options: &'a Options,
    survey: &'a Survey,
    installation: &'a Installation,
    users: Users<'a>,
    /// `None` for the whole cluster.
    namespace: Option<String>,
    /// Read for a purge, and only then.
    mentions: Option<Mentions>,
}

impl Adopt {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.options.run(Verb::Adopt { include_opted_out: self.include_opted_out }, false)
    }
}

impl Release {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.options.run(Verb::Release, self.purge)
    }
}

impl Options {
    fn run(&self, verb: Verb, purges: bool) -> anyhow::Result<ExitCode> {
        self.connection.run(async |survey| {
            let choice = select::Choice::new(self, survey)?;
            let namespace = choice.namespace(self, survey);
            let installation = &Installation::read(survey, namespace.as_deref()).await?;
            let mentions = match purges {
                true => Some(Mentions::read(survey, namespace.as_deref(), installation).await?),
                false => None,
            };
            let users = Users::new(survey, &installation.settings);
            let job = Job { verb, options: self, survey, installation, users, namespace, mentions };
            let selection = choice.select(&job).await?;
            let history = job.history(&selection.targets).await?;

            let mut report = Report::new(&job, &selection, history);
            let untied = job.change_all(&selection.targets, &mut report).await?;
            if verb == Verb::Release {
                report.anchors(anchors::remove(&job, &selection, &untied).await?);
            }
            if purges && self.apply && !report.has_troubles() {
                report.trouble(purge::sweep(&job, &choice).await?);
            }
            Ok(report.finish()?)
        })
    }
}

impl Job<'_> {
    /// Returns the UIDs of the objects that have lost our references, or would.
    async fn change_all<'t>(
        &self,
        targets: &'t [Target],
        report: &mut Report<'_>,
    ) -> anyhow::Result<HashSet<&'t str>> {
        let mut untied = HashSet::new();
        self.survey.begin(if self.options.apply { "changing" } else { "previewing" }, targets.len());
        for stage in targets.chunk_by(|a, b| self.stage(a) == self.stage(b)) {
            let is_in_doubt = report.has_troubles() || self.survey.hidden_group().is_some();
            let change = async |target: &'t Target| {
                let labels = match target.labels {
                    Labels::Purge { .. } if is_in_doubt && target.node.kind.is_namespace() => {
                        Labels::Purge { keeps_opt_out: true }
                    }
                    labels => labels,
                };
                (target, self.change(&target.node, labels).await)
            };
            let mut results = stream::iter(stage).map(change).buffered(Survey::PARALLEL);
            while let Some((target, result)) = results.next().await {
                if result.as_ref().is_ok_and(|outcome| !outcome.stays_tied) && target.node.is_tied {
                    untied.insert(&*target.node.uid);
                }
                report.row(target, result)?;
                self.survey.progress.inc(1);
            }
        }
        Ok(untied)
    }

    /// Only a purge has stages.
    fn stage(&self, target: &Target) -> Option<Stage> {
        self.mentions.as_ref().map(|_| Stage::of(&target.node))
    }

    /// The graph that tells how much history a new limit deletes, where one could be set.
    async fn history(&self, targets: &[Target]) -> Result<Graph, Failure> {
        let is_needed = self.verb != Verb::Release && targets.iter().any(|it| it.node.kind.is_workload());
        let namespace = self.namespace.as_deref();
        let kinds = self.survey.kinds(namespace).filter(|kind| is_needed && Graph::bears_on_history(kind));
        let lists =
            kinds.map(|kind| (kind, Query { namespace, whole: Node::needs_whole(kind), ..Query::default() }));
        Graph::read(self.survey, lists, |_, _, _, _| {}).await
    }
}
