//! The policy and the settings of the ownerstamp that runs in a cluster, and its namespaces' labels.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use super::{Failure, Gap, Query, Survey};
use crate::{
    anchor::AnchorSpec,
    decide::our_references,
    kinds::Kind,
    names,
    object::{Map, Object},
    policy::Policy,
    register::Configuration,
    settings::{PlatformLimits, Settings},
};

#[derive(Default)]
pub struct Installation {
    pub is_installed: bool,
    /// The defaults stand in where nothing is installed, or it cannot be read.
    pub policy: Policy,
    pub settings: Settings,
    /// Why the installed policy is not known.
    pub policy_gap: Option<Gap>,
    limits: PlatformLimits,
    /// `None` where they cannot be read.
    namespaces: Option<HashMap<String, Namespace>>,
}

struct Namespace {
    labels: Arc<Map<'static>>,
    is_terminating: bool,
    is_tied: bool,
}

impl Installation {
    /// Reads the labels of one namespace, which has to exist, or with `None` of all.
    pub async fn read(survey: &Survey, namespace: Option<&str>) -> Result<Self, Failure> {
        let mut installation = Self::default();
        let (policy, namespaces) =
            tokio::join!(installation.read_policy(survey), namespaces(survey, namespace));
        if let Err(failure) = policy {
            installation.policy_gap = Some(Gap::new("the installed policy", &failure.survive()?));
        }
        installation.namespaces = match namespaces {
            Err(failure) if failure.code() == Some(403) => None,
            namespaces => Some(namespaces?),
        };
        let labels = installation.namespaces.iter().flatten().map(|(name, it)| (&**name, &*it.labels));
        installation.settings = installation.settings.under(&installation.limits, labels);
        Ok(installation)
    }

    /// `None` for a namespace that is being deleted, or is newer than this reading.
    pub fn labels_of(&self, namespace: &str) -> Option<Arc<Map<'static>>> {
        let Some(namespaces) = &self.namespaces else { return Some(Arc::default()) };
        namespaces.get(namespace).filter(|it| !it.is_terminating).map(|it| Arc::clone(&it.labels))
    }

    /// Whether the Namespace itself has a reference of ours, and so can take all that is in it along.
    pub fn ties_namespace(&self, name: &str) -> bool {
        self.namespaces.as_ref().and_then(|all| all.get(name)).is_some_and(|it| it.is_tied)
    }

    /// What holds an Anchor back here, by `hold` or `expiry_hold`. With the policy unknown, the safe thing to
    /// show is that it goes.
    pub fn hold(
        &self,
        hold: fn(&AnchorSpec, Option<&str>, &Map, &Policy) -> Option<&'static str>,
        spec: &AnchorSpec,
        namespace: Option<&str>,
    ) -> Option<&'static str> {
        let labels = namespace.and_then(|name| self.labels_of(name)).unwrap_or_default();
        match (self.is_installed, &self.policy_gap) {
            (false, _) => Some("ownerstamp is not installed"),
            (true, None) => hold(spec, namespace, &labels, &self.policy),
            (true, Some(_)) => None,
        }
    }

    pub fn namespace_gap(&self) -> Option<Gap> {
        let gap = || Gap { what: "namespaces' labels and opt-outs".into(), cause: "forbidden".into() };
        self.namespaces.is_none().then(gap)
    }

    async fn read_policy(&mut self, survey: &Survey) -> Result<(), Failure> {
        // The Anchors' CRDs outlive an installation, but there is none without them.
        self.is_installed = survey.catalog.get(names::GROUP, "Anchor").is_some();
        if !self.is_installed {
            return Ok(());
        }
        let hooks = Kind::guess("admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration", false);
        let hooks = match survey.remote.get(&hooks, None, names::INSTALLATION).await {
            Err(failure) if failure.is_gone(&hooks, names::INSTALLATION) => {
                self.is_installed = false;
                return Ok(());
            }
            hooks => hooks?,
        };
        let mut configurations = vec![hooks.clone()];
        let validating =
            Kind::guess("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", false);
        for name in [names::INSTALLATION, names::LAST_CHECK] {
            // A platform's limits are mostly the same on all three, so one that is missing or forbidden is no gap.
            configurations.extend(survey.remote.get(&validating, None, name).await);
        }
        let parsed = Vec::from_iter(configurations.iter().filter_map(|json| serde_json::from_str(json).ok()));
        self.limits = Configuration::platform_limits(&parsed);
        let hooks: Vec<Value> = Object::parse(&hooks)?.get(&["webhooks"]).unwrap_or_default();
        if let Some(namespace) =
            hooks.iter().find_map(|hook| hook["clientConfig"]["service"]["namespace"].as_str())
        {
            self.settings.namespace = namespace.into();
        }

        let get = async |group, kind| {
            survey
                .remote
                .get(
                    &Kind::guess(group, "v1", kind, true),
                    Some(&self.settings.namespace),
                    names::INSTALLATION,
                )
                .await
        };
        let (deployment, config) = tokio::try_join!(get("apps", "Deployment"), get("", "ConfigMap"))?;
        let containers: Option<Vec<Value>> =
            Object::parse(&deployment)?.get(&["spec", "template", "spec", "containers"]);
        let arguments = containers.iter().flatten().filter_map(|container| container["args"].as_array());
        for argument in arguments.flatten().filter_map(Value::as_str) {
            match argument.split_once('=') {
                Some(("--owner-kind", kind)) => self.settings.owner_kinds.extend(kind.parse()),
                Some(("--exclude-kind", kind)) => self.settings.excluded_kinds.extend(kind.parse()),
                Some(("--exclude-namespace", name)) => self.settings.excluded_namespaces.push(name.into()),
                _ => {}
            }
        }
        let text: String = Object::parse(&config)?.get(&["data", "policy.yaml"]).unwrap_or_default();
        self.policy =
            Policy::parse("policy.yaml", text.as_bytes()).map_err(|it| Failure::Other(it.to_string()))?;
        Ok(())
    }
}

async fn namespaces(survey: &Survey, only: Option<&str>) -> Result<HashMap<String, Namespace>, Failure> {
    let kind = Kind::guess("", "v1", "Namespace", false);
    let mut namespaces = HashMap::new();
    let mut keep = |object: &Object, _: &str| {
        let labels = object.meta.labels.iter().map(|(key, value)| (key.into(), value.into())).collect();
        let namespace = Namespace {
            labels: Arc::new(labels),
            is_terminating: object.is_terminating(),
            is_tied: our_references(object).next().is_some(),
        };
        namespaces.insert(object.name().to_owned(), namespace);
    };
    match only {
        Some(name) => keep(&Object::parse(&survey.remote.get(&kind, None, name).await?)?, ""),
        None => survey.remote.list(&kind, Query::default(), keep).await?,
    }
    Ok(namespaces)
}
