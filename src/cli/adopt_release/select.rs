//! Which objects a run is about.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::bail;

use super::{Job, Options, Verb, mentions::Mentions, purge, traces};
use crate::{
    cli::naming::{self, Named},
    decide::Record,
    inventory::{Gap, Node, Query, Survey},
    kinds::Kind,
    names,
    object::{Object, opts_out},
};

/// What the command line names. With neither, it means every kind.
pub(super) struct Choice {
    objects: Vec<Named>,
    kinds: Vec<Arc<Kind>>,
}

pub(super) struct Target {
    pub node: Node,
    pub labels: Labels,
}

/// What becomes of our labels on an object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Labels {
    Stay,
    /// An adoption stamps them, and a release replaces them with the opt-out.
    Change,
    /// They come off with no opt-out in their place, which on a Namespace would reach all that is in it.
    Go,
    /// They come off, and so does every other key of ours.
    Purge {
        keeps_opt_out: bool,
    },
}

#[derive(Default)]
pub(super) struct Selection {
    pub targets: Vec<Target>,
    /// How many objects are passed over, by reason.
    pub passed: BTreeMap<String, usize>,
    /// Named objects and kinds that could not be read.
    pub gaps: Vec<Gap>,
    /// The kinds in the namespace that were not named, and that the user may not list.
    pub forbidden: Vec<String>,
    /// Whether objects were named one by one.
    pub is_named: bool,
    /// Whether it is everything in the namespace or the cluster.
    pub is_whole: bool,
}

impl Choice {
    pub fn new(options: &Options, survey: &Survey) -> anyhow::Result<Self> {
        let mut objects = naming::objects(&options.objects, options.namespace.as_deref(), survey)?;
        objects.sort_by(|a, b| a.id.cmp(&b.id));
        objects.dedup_by(|a, b| a.id == b.id);
        let mut kinds =
            options.kind.iter().map(|name| survey.catalog.find(name)).collect::<Result<Vec<_>, _>>()?;
        kinds.sort_by_key(|kind| kind.resource_name());
        kinds.dedup();
        Ok(Self { objects, kinds })
    }

    /// The namespace that holds everything chosen, if one does.
    pub fn namespace(&self, options: &Options, survey: &Survey) -> Option<String> {
        match self.objects.first() {
            Some(first) => first
                .id
                .namespace
                .clone()
                .filter(|_| self.objects.iter().all(|it| it.id.namespace == first.id.namespace)),
            None if options.all_namespaces || self.kinds.iter().any(|kind| !kind.namespaced) => None,
            None => Some(chosen_namespace(options, survey).into()),
        }
    }

    pub async fn select(&self, job: &Job<'_>) -> anyhow::Result<Selection> {
        let (survey, options) = (job.survey, job.options);
        let is_kind_named = !self.objects.is_empty() || !self.kinds.is_empty();
        let (is_named, is_whole) = (!self.objects.is_empty(), !is_kind_named && options.selector.is_none());
        let mut selection = Selection { is_named, is_whole, ..Selection::default() };
        let mut consider = |kind: &Arc<Kind>, object: &Object, json: &str| {
            let node = Node::new(kind, object);
            let plan = match &job.mentions {
                Some(mentions) => job.plan_purge(&node, object, json, mentions, is_kind_named, is_whole),
                None => job.plan(&node, object, is_named, is_kind_named),
            };
            match plan {
                Ok(labels) => selection.targets.push(Target { node, labels }),
                Err(Pass::Told(why)) => *selection.passed.entry(why).or_default() += 1,
                Err(Pass::Quiet(why)) if is_named => *selection.passed.entry(why.into()).or_default() += 1,
                Err(Pass::Quiet(_)) => {}
            }
        };

        let mut gaps = Vec::new();
        for Named { kind, id } in &self.objects {
            match survey.remote.get(kind, id.namespace.as_deref(), &id.name).await {
                Ok(json) => consider(kind, &Object::parse(&json)?, &json),
                Err(failure) => gaps.push(Gap::new(id.to_string(), &failure.survive()?)),
            }
        }
        let namespace = (!options.all_namespaces).then(|| chosen_namespace(options, survey));
        let query = Query { namespace, labels: options.selector.as_deref(), ..Query::default() };
        let is_concerned =
            |kind: &&Arc<Kind>| job.verb == Verb::Release || job.installation.policy.intercepts(kind);
        let unnamed = survey.kinds(namespace).filter(|kind| !is_kind_named && is_concerned(kind));
        let whole =
            |kind: &Kind| kind.is("batch", "Job") || (job.mentions.is_some() && kind.is("batch", "CronJob"));
        let lists: Vec<_> = self
            .kinds
            .iter()
            .chain(unnamed)
            .map(|kind| (kind, Query { whole: whole(kind), ..query }))
            .collect();
        if let Some((kind, _)) = lists.first().filter(|_| query.labels.is_some())
            && let Err(failure) = survey.remote.list(kind, query, |_, _| {}).await
            && failure.code() == Some(400)
        {
            bail!("--selector: {failure}");
        }
        let listed = lists.len();
        gaps.extend(survey.list(lists, consider).await?);
        let is_a_tenant = namespace.is_some() && !is_kind_named && gaps.len() < listed;

        // Unnamed custom resources and Namespaces were listed only to say that they are passed over.
        let is_only_counted = |gap: &Gap| {
            survey.kinds(None).any(|it| (it.custom || it.is_namespace()) && it.resource_name() == gap.what)
        };
        gaps.retain(|gap| is_kind_named || job.verb == Verb::Release || !is_only_counted(gap));
        selection.gaps = gaps;
        if is_a_tenant {
            selection.keep_to_the_users_rights(job).await;
        }
        selection.targets.sort_by(|a, b| (job.stage(a), a.node.order()).cmp(&(job.stage(b), b.node.order())));
        Ok(selection)
    }
}

impl Selection {
    /// A namespace means what the user may list and change in it. But a release that has to leave an object tied
    /// has failed.
    async fn keep_to_the_users_rights(&mut self, job: &Job<'_>) {
        self.forbidden =
            self.gaps.extract_if(.., |gap| gap.cause == "forbidden").map(|gap| gap.what).collect();
        let kinds = self.targets.iter().map(|it| (it.node.kind.resource_name(), Arc::clone(&it.node.kind)));
        for (name, kind) in BTreeMap::from_iter(kinds) {
            let can_be_left = |it: &mut Target| {
                it.node.kind == kind && !(job.verb == Verb::Release && it.node.can_go_by_us())
            };
            if job.may_not("patch", &kind).await {
                for _ in self.targets.extract_if(.., can_be_left) {
                    *self.passed.entry(format!("you may not change {name}")).or_default() += 1;
                }
            }
        }
    }
}

fn chosen_namespace<'a>(options: &'a Options, survey: &'a Survey) -> &'a str {
    options.namespace.as_deref().unwrap_or(survey.remote.client.default_namespace())
}

/// Why an object is passed over.
enum Pass {
    /// Nobody expects otherwise, unless they named the object.
    Quiet(&'static str),
    Told(String),
}

impl Job<'_> {
    /// What becomes of the object's labels, or why it is left alone.
    fn plan(
        &self,
        node: &Node,
        object: &Object,
        is_named: bool,
        is_kind_named: bool,
    ) -> Result<Labels, Pass> {
        let may_relabel = !node.kind.custom || is_kind_named;
        let Verb::Adopt { include_opted_out } = self.verb else {
            // A label alone may be one that an operator copied.
            let is_stamped = object.label(names::MANAGED) == Some("true")
                && Record::stored(object, &node.kind, &self.installation.policy).is_some();
            let relabels = may_relabel && !object.is_controlled() && (is_stamped || is_named);
            return match (relabels && self.exemption(node).is_none(), node.can_go_by_us()) {
                (false, false) if is_stamped && !may_relabel && !object.is_controlled() => {
                    Err(custom(node, "keep their labels"))
                }
                (false, false) => Err(Pass::Quiet("nothing of ours is on it")),
                (false, true) => Ok(Labels::Stay),
                (true, _) if node.kind.is_namespace() && !is_named => Ok(Labels::Go),
                (true, _) => Ok(Labels::Change),
            };
        };

        if let Some(why) = self.exemption(node) {
            return Err(Pass::Quiet(why));
        }
        let policy = &self.installation.policy;
        // Any rule for claims reaches a StatefulSet's, whether or not it controls them.
        let is_for_controlled =
            node.kind.is_claim() || policy.rules.iter().any(|rule| rule.matcher.controlled);
        if object.is_controlled() && !is_for_controlled {
            return Err(Pass::Quiet("it belongs to its controller"));
        }
        // The webhook knows the rules that the user may not read.
        if !node.concerns(policy) && !is_named && self.installation.policy_gap.is_none() {
            return Err(Pass::Quiet("it declares no owner or deadline, and no rule names its kind"));
        }
        let namespace_labels = node.namespace.as_deref().and_then(|name| self.installation.labels_of(name));
        if namespace_labels.is_some_and(|labels| opts_out(&labels)) {
            Err(Pass::Told("the namespace has opted out".into()))
        } else if object.opts_out() && !include_opted_out {
            Err(Pass::Told("opted out or released; --include-opted-out adopts them".into()))
        } else if node.kind.is_namespace() && !is_kind_named {
            Err(Pass::Told(
                "Namespaces are not adopted unless named, as one goes with all that is in it: --kind namespaces".into(),
            ))
        } else if may_relabel {
            Ok(Labels::Change)
        } else {
            Err(custom(node, "are not adopted"))
        }
    }

    /// The same for a purge.
    fn plan_purge(
        &self,
        node: &Node,
        object: &Object,
        json: &str,
        mentions: &Mentions,
        is_kind_named: bool,
        is_whole: bool,
    ) -> Result<Labels, Pass> {
        if purge::is_part_of_ownerstamp(node, object, self.installation) {
            return Err(Pass::Quiet("it is part of ownerstamp"));
        }
        let keeps_opt_out = node.kind.is_namespace() && !is_whole;
        let keys = purge::Keys::of(node, object, mentions, keeps_opt_out);
        let copy = mentions.copy_of(node, object).filter(|_| node.kind.custom && !is_kind_named);
        match (copy, keys.kept.first()) {
            (Some(_), _) if node.can_go_by_us() => Ok(Labels::Stay),
            (Some(copy), _) => Err(custom(node, &format!("keep the keys that {copy} has in a template,"))),
            _ if node.can_go_by_us() || keys.count() > 0 || traces::removal(json).is_some() => {
                Ok(Labels::Purge { keeps_opt_out })
            }
            (_, Some(why)) => Err(Pass::Told(format!("each {why}"))),
            _ => Err(Pass::Quiet("nothing of ours is on it")),
        }
    }

    /// Why no write to this object reaches the webhook, if so.
    pub(super) fn exemption(&self, node: &Node) -> Option<&'static str> {
        let installation = self.installation;
        if node.is_terminating {
            Some("it is being deleted")
        } else if node.namespace.as_deref().is_some_and(|name| installation.settings.excludes(name)) {
            Some("nothing in its namespace is stamped")
        } else if node.kind.is_namespace() && installation.settings.protects(&node.name) {
            Some("it is a protected Namespace")
        } else if installation.settings.excludes_kind(&node.kind) {
            Some("its kind is left out of this installation")
        } else if node.kind.is_never_stamped()
            || (installation.policy_gap.is_none() && !installation.policy.intercepts(&node.kind))
        {
            Some("its kind is not stamped")
        } else {
            None
        }
    }
}

fn custom(node: &Node, fate: &str) -> Pass {
    Pass::Told(format!("custom resources {fate} unless named: --kind {}", node.kind.resource_name()))
}
