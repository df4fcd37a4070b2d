//! Removes the Anchors that a release leaves unused, and loses no object by it.
//!
//! An object can be admitted with a reference to an Anchor and be stored only after that has gone, which
//! deletes it. So an Anchor is first held terminating, when the webhook no longer hands it out, and let
//! go only after one more look for dependents.

use std::{collections::HashSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    Job,
    select::{Labels, Selection},
};
use crate::{
    anchor,
    cli::terminal::counted,
    inventory::{Failure, Graph, Index, Node, Observation, Query, Survey},
    names,
    object::Object,
};

/// Time for a write that has passed the webhook to be stored.
const SETTLING: Duration = Duration::from_secs(3);
/// The garbage collector can take 30 s to learn of a new kind.
const PATIENCE: Duration = Duration::from_secs(120);
const POLLING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Removal {
    pub count: usize,
    /// The user may not remove any.
    pub is_forbidden: bool,
    /// What is left that should have gone.
    pub troubles: Vec<String>,
}

/// `untied` are the UIDs of the objects that have lost our references, or would.
pub(super) async fn remove(
    job: &Job<'_>,
    selection: &Selection,
    untied: &HashSet<&str>,
) -> Result<Removal, Failure> {
    let mut removal = Removal::default();
    let references = selection.targets.iter().flat_map(|target| &target.node.references);
    let held = held(job).await?;
    let left = references.filter(|it| anchor::is_reference(it)).map(|it| &it.uid).chain(&held);
    let left: HashSet<_> = left.map(String::as_str).collect();
    if left.is_empty() && !selection.is_whole {
        return Ok(removal);
    }
    if let Some(kind) = job.survey.catalog.get(names::GROUP, "Anchor")
        && job.may_not("delete", kind).await
    {
        return Ok(Removal { is_forbidden: !left.is_empty(), ..removal });
    }
    let mut graph = read(job).await?;
    let hidden = job.survey.hidden_group().filter(|_| graph.anchors().next().is_some());
    if let Some(unlisted) = hidden.or((!graph.gaps.is_empty()).then_some("a kind")) {
        // Whoever may release only a few objects has done all they can.
        let trouble = || format!("no Anchor is removed while {unlisted} cannot be listed");
        removal.troubles.extend(selection.is_whole.then(trouble));
        return Ok(removal);
    }
    let is_freed = |index: &Index| !job.options.apply && untied.contains(&*graph[*index].uid);
    let is_unused = |index: &Index| {
        (selection.is_whole || left.contains(&*graph[*index].uid))
            && graph.dependents(*index).iter().all(is_freed)
    };
    let unused: Vec<_> = graph.anchors().filter(is_unused).collect();
    if !job.options.apply {
        return Ok(Removal { count: unused.len(), ..removal });
    }

    let closed =
        for_each(job, &graph, unused, &mut removal, async |index| close(job, &graph[index]).await).await?;
    let closed: Vec<_> = closed.into_iter().map(|index| graph[index].uid.clone()).collect();
    if !closed.is_empty() {
        sleep(SETTLING).await;
        graph = read(job).await?;
    }
    let closed = closed.iter().filter_map(|uid| graph.with_uid(uid)).collect();
    let gone =
        for_each(job, &graph, closed, &mut removal, async |index| let_go(job, &graph, index).await).await?;
    removal.count = gone.len();
    await_collector(job.survey, &graph, &gone, &mut removal).await?;

    if selection.is_whole {
        let gone: HashSet<_> =
            gone.iter().flat_map(|index| graph.dependents(*index).iter().chain([index])).collect();
        let is_ours = |index: &Index| {
            let node = &graph[*index];
            node.our_ttl().is_some() || ((node.is_tied || node.anchor().is_some()) && !gone.contains(index))
        };
        let ours = (0..graph.nodes.len()).filter(is_ours).count();
        let trouble = || {
            format!("{} of ours or with our references or TTL left; run it again", counted(ours, "object"))
        };
        removal.troubles.extend((ours > 0).then(trouble));
    }
    Ok(removal)
}

/// The UIDs of the Anchors that an interrupted run has left held.
async fn held(job: &Job<'_>) -> Result<Vec<String>, Failure> {
    let (namespace, mut uids) = (job.namespace.as_deref(), Vec::new());
    let anchors = job.survey.kinds(namespace).filter(|kind| Node::is_anchor(kind));
    let note = |_: &_, anchor: &Object, _: &str| {
        uids.extend(
            anchor
                .meta
                .uid
                .as_deref()
                .filter(|_| anchor.has_finalizer(names::RELEASE_FINALIZER))
                .map(Into::into),
        );
    };
    job.survey.list(anchors.map(|kind| (kind, Query { namespace, ..Query::default() })), note).await?;
    Ok(uids)
}

async fn read(job: &Job<'_>) -> Result<Graph, Failure> {
    let namespace = job.namespace.as_deref();
    let query = |kind| Query { namespace, whole: Node::has_terms(kind), ..Query::default() };
    Graph::read(job.survey, job.survey.kinds(namespace).map(|kind| (kind, query(kind))), |_, _, _, _| {})
        .await
}

/// Returns the Anchors on which `step` succeeded.
async fn for_each(
    job: &Job<'_>,
    graph: &Graph,
    anchors: Vec<Index>,
    removal: &mut Removal,
    step: impl AsyncFn(Index) -> Result<(), Failure>,
) -> Result<Vec<Index>, Failure> {
    job.survey.begin("removing Anchors", anchors.len());
    let run = async |index| {
        let failure = step(index).await.err().map(Failure::survive).transpose();
        job.survey.progress.inc(1);
        failure.map(|failure| (index, failure))
    };
    let results: Vec<_> = stream::iter(anchors).map(run).buffered(Survey::PARALLEL).try_collect().await?;
    let mut done = Vec::new();
    for (index, failure) in results {
        match failure {
            None => done.push(index),
            Some(failure) if failure.is_gone(&graph[index].kind, &graph[index].name) => done.push(index),
            Some(failure) => removal.troubles.push(format!("{}: {failure}", graph[index].id())),
        }
    }
    Ok(done)
}

async fn close(job: &Job<'_>, anchor: &Node) -> Result<(), Failure> {
    if !anchor.is_terminating {
        set_hold(job, anchor, true).await?;
        job.survey.remote.delete_orphaning(anchor.address(), &anchor.uid).await?;
    }
    Ok(())
}

/// Unties what has come to depend on the Anchor since it was found unused, and then takes the hold off.
async fn let_go(job: &Job<'_>, graph: &Graph, anchor: Index) -> Result<(), Failure> {
    if !graph.gaps.is_empty() {
        return Err(Failure::Other("its dependents could not be listed; run it again".into()));
    }
    for dependent in graph.dependents(anchor) {
        if job.change(&graph[*dependent], Labels::Stay).await?.stays_tied {
            return Err(Failure::Other(format!("{} still references it", graph[*dependent].id())));
        }
    }
    set_hold(job, &graph[anchor], false).await
}

async fn set_hold(job: &Job<'_>, anchor: &Node, is_held: bool) -> Result<(), Failure> {
    let (remote, (kind, namespace, name)) = (&job.survey.remote, anchor.address());
    super::change::despite_conflicts(async || {
        let json = remote.get(kind, namespace, name).await?;
        let meta = Object::parse(&json)?.meta;
        let others =
            meta.finalizers.iter().flatten().map(|it| &**it).filter(|it| *it != names::RELEASE_FINALIZER);
        let finalizers: Vec<_> = others.chain(is_held.then_some(names::RELEASE_FINALIZER)).collect();
        let metadata =
            json!({"uid": anchor.uid, "resourceVersion": meta.resource_version, "finalizers": finalizers});
        remote.patch(anchor.address(), &json!({"metadata": metadata}), false).await.map(drop)
    })
    .await
}

/// The last finalizer is the garbage collector's to take off.
async fn await_collector(
    survey: &Survey,
    graph: &Graph,
    anchors: &[Index],
    removal: &mut Removal,
) -> Result<(), Failure> {
    let (mut anchors, deadline) = (anchors.to_vec(), Instant::now() + PATIENCE);
    loop {
        let seen = survey.look_up(anchors.iter().map(|index| graph[*index].id())).await?;
        anchors.retain(|index| match seen.get(&graph[*index].id()) {
            Some(Observation::Here { uid, .. }) => **uid == *graph[*index].uid,
            observation => observation.is_none(),
        });
        if anchors.is_empty() {
            return Ok(());
        }
        if Instant::now() > deadline {
            removal.troubles.push(format!(
                "the garbage collector has yet to remove {}",
                counted(anchors.len(), "Anchor")
            ));
            return Ok(());
        }
        sleep(POLLING).await;
    }
}
