//! `ownerstamp tree`.

mod collected;
mod draw;
mod expiry;
mod in_use;
mod owners;
mod untied;

use std::{collections::HashMap, io::Write, process::ExitCode};

use anyhow::bail;
use clap::{Args, ValueEnum};

use super::{
    connection::Connection,
    naming::{self, Named, not_empty},
    terminal,
    users::Users,
};
use crate::{
    decide::{self, Record},
    inventory::{Failure, Gap, Graph, Installation, Node, Query, Survey},
    object::Object,
    usage::Target,
};

const EXAMPLES: &str = "\
It only reads. What would go is what `kubectl delete` sets off, once every delay is over. For a ConfigMap, Secret,
PersistentVolumeClaim, ServiceAccount, Service or PodDisruptionBudget it also shows who uses it.

Examples:
  # What would go with this Deployment?
  ownerstamp tree deploy/argo-ui -n kubeflow

  # Why would this route be deleted, and who created it? If it is gone: why was it deleted?
  ownerstamp tree virtualservice/argo-ui -n kubeflow";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Tree {
    /// The object: KIND/NAME, NAMESPACE/KIND/NAME or KIND NAME
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,
    /// The object's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = not_empty)]
    namespace: Option<String>,
    /// Print JSON
    #[arg(short, long, value_name = "FORMAT", ignore_case = true)]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
}

impl Tree {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.connection.run(async |survey| {
            let [Named { kind, id }] = &naming::objects(&self.object, self.namespace.as_deref(), survey)?[..]
            else {
                bail!("name one object");
            };
            let (stored, absence) = match survey.remote.get(kind, id.namespace.as_deref(), &id.name).await {
                Err(failure) if failure.is_gone(kind, &id.name) => (None, Some(failure)),
                json => (Some(json?), None),
            };

            let (namespace, mut gaps) = reach(survey, id.namespace.as_deref()).await?;
            let installation = Installation::read(survey, namespace).await?;
            let why_untied = stored.as_deref().map(|json| untied::reasons(survey, &installation, kind, json));
            let why_untied = why_untied.transpose()?.unwrap_or_default();
            let stored = stored.as_deref().map(Object::parse).transpose()?;
            let target = stored.as_ref().and_then(|object| Target::of(kind, object));
            let creator =
                stored.and_then(|it| decide::creator(&it, kind, &installation.policy).map(String::from));
            let query = |kind| Query { namespace, whole: Node::has_terms(kind), ..Query::default() };
            let lists = survey.kinds(namespace).map(|kind| (kind, query(kind)));
            let mut records = HashMap::new();
            let mut graph = Graph::read(survey, lists, |index, node, object, _| {
                records
                    .extend(node.is_tied.then(|| Record::of(object)).flatten().map(|record| (index, record)));
            })
            .await?;
            let collected = if absence.is_some() { collected::event(survey, id).await? } else { None };
            let root = match (graph.named(id), absence) {
                (Some(root), _) => root,
                (None, Some(_)) if collected.is_some() || graph.is_named_by_an_anchor(id) => {
                    graph.add_absent(kind, id)
                }
                (None, Some(absence)) => return Err(absence.into()),
                (None, None) => bail!("{id} is not in any list that could be read"),
            };
            gaps.extend(
                graph.gaps.iter().cloned().chain(survey.stale_gaps()).chain(installation.policy_gap.clone()),
            );

            let users = Users::new(survey, &installation.settings);
            let mut in_use = in_use::InUse { graph: &graph, installation: &installation, users, gaps };
            let used_by = match id.namespace.as_deref().zip(target) {
                Some((namespace, target)) => Some(in_use.users_of(namespace, &target).await?),
                None => None,
            };
            let used_by = used_by.map(|users| users.iter().map(ToString::to_string).collect());
            let links = in_use.fallout(root).await?;

            let ties = owners::Ties { graph: &graph, installation: &installation, records };
            let about = draw::About { created_by: creator, collected, why_untied, used_by };
            let drawing = draw::Drawing::new(&ties, root, about, links, in_use.gaps);
            survey.progress.finish_and_clear();
            let mut out = terminal::stdout();
            match self.output {
                Some(Format::Json) => writeln!(out, "{}", serde_json::to_string_pretty(&drawing)?)?,
                None => drawing.write(&mut out)?,
            }
            out.flush()?;
            Ok(ExitCode::SUCCESS)
        })
    }
}

/// The namespace to read, or `None` for the whole cluster. Only Anchors carry a deletion across a
/// namespace's border, so it is enough to read one that none of them crosses.
async fn reach<'a>(survey: &Survey, home: Option<&'a str>) -> Result<(Option<&'a str>, Vec<Gap>), Failure> {
    if home.is_none() {
        return Ok((None, Vec::new()));
    }
    let anchors = survey.kinds(None).filter(|kind| Node::is_anchor(kind));
    let mut is_crossed = false;
    let note = |kind: &_, object: &Object, _: &str| {
        let node = Node::new(kind, object);
        let mut owners = node.anchor().into_iter().flat_map(|(spec, _)| &spec.owners);
        is_crossed |=
            owners.any(|owner| (owner.namespace.as_deref() == home) != (node.namespace.as_deref() == home));
    };
    let gaps =
        survey.list(anchors.map(|kind| (kind, Query { whole: true, ..Query::default() })), note).await?;
    let elsewhere = |gap: Gap| Gap { what: format!("{} outside the namespace", gap.what), ..gap };
    Ok((home.filter(|_| !is_crossed), gaps.into_iter().map(elsewhere).collect()))
}
