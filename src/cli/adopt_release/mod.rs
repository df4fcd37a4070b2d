//! `ownerstamp adopt` and `ownerstamp release`: each asks the webhook, object by object, to do the work.

mod anchors;
mod change;
mod difference;
mod report;
mod select;

use std::{collections::HashSet, process::ExitCode};

use clap::Args;
use futures::{StreamExt, stream};

use super::{connection::Connection, naming::not_empty};
use crate::{
    inventory::{Failure, Graph, Installation, Node, Query, Survey},
    kinds::KindName,
};
use report::Report;
use select::Target;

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

Exits with 1 if an object failed or something of ours is left, and with 2 on bad input.

Examples:
  # Let this object outlive its owner
  ownerstamp release configmap/settings -n shop --apply

  # Before uninstalling
  ownerstamp release -A --apply";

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
    installation: Installation,
    /// `None` for the whole cluster.
    namespace: Option<String>,
}

impl Adopt {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.options.run(Verb::Adopt { include_opted_out: self.include_opted_out })
    }
}

impl Release {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.options.run(Verb::Release)
    }
}

impl Options {
    fn run(&self, verb: Verb) -> anyhow::Result<ExitCode> {
        self.connection.run(async |survey| {
            let choice = select::Choice::new(self, survey)?;
            let namespace = choice.namespace(self, survey);
            let installation = Installation::read(survey, namespace.as_deref()).await?;
            let job = Job { verb, options: self, survey, installation, namespace };
            let selection = choice.select(&job).await?;
            let history = job.history(&selection.targets).await?;

            let mut report = Report::new(&job, &selection, history);
            let mut untied = HashSet::new();
            survey.begin(if self.apply { "changing" } else { "previewing" }, selection.targets.len());
            let change = async |target| (target, job.change(target).await);
            let mut results = stream::iter(&selection.targets).map(change).buffered(Survey::PARALLEL);
            while let Some((target, result)) = results.next().await {
                if result.as_ref().is_ok_and(|outcome| !outcome.stays_tied) && target.node.is_tied {
                    untied.insert(&*target.node.uid);
                }
                report.row(target, result)?;
                survey.progress.inc(1);
            }
            if verb == Verb::Release {
                report.anchors(anchors::remove(&job, &selection, &untied).await?);
            }
            Ok(report.finish()?)
        })
    }
}

impl Job<'_> {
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
