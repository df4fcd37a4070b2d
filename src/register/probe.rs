//! Finds out whether the API server's calls get through, by a dry-run create that only an entry of its own
//! intercepts. A replica refuses that create with a reason that nothing else gives.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, PostParams},
    core::Expression,
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{Hook, configuration::Configuration, service::Service, token::redact};
use crate::{
    anchor::Role,
    cluster::{cause, follow::WatchState},
    names,
};

pub(super) const ENTRY: &str = "probe.ownerstamp.io";
pub const LABEL: &str = "ownerstamp.io/probe";
/// The `reason` of a replica's refusal.
pub const ANSWERED: &str = "ProbeAnswered";

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(35);

/// What an answered probe shows. The entry selects the second only once all rules are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// The Service leads the API server to a replica.
    Routed,
    /// The API server has also loaded the rules.
    Registered,
}

impl Stage {
    fn label(self) -> String {
        format!("{self:?}")
    }

    pub fn hook(self) -> Hook {
        let kind = Role::Tombstone.api_resource(false);
        let rule = RuleWithOperations {
            api_groups: Some(vec![kind.group]),
            api_versions: Some(vec![kind.version]),
            operations: Some(vec!["CREATE".into()]),
            resources: Some(vec![kind.plural]),
            scope: Some("Cluster".into()),
        };
        let selected = Expression::In(LABEL.into(), [Self::Routed.label(), self.label()].into());
        Hook { object_selector: selected.into(), ..Hook::new(ENTRY, vec![rule]) }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Progress {
    pub reached: Option<Stage>,
    /// Why the last probe was not answered.
    pub failure: Option<String>,
}

/// Probes until the API server has called a replica under the full rules.
pub(super) async fn until_answered(
    client: &kube::Client,
    service: &Service,
    mut mutating: watch::Receiver<WatchState<Configuration>>,
    progress: &watch::Sender<Progress>,
) {
    let mut pause = FIRST_PAUSE;
    loop {
        let has_entry =
            |seen: &WatchState<Configuration>| seen.present().is_some_and(|it| it.has_probe_rule());
        let Ok(has_rules) =
            mutating.wait_for(has_entry).await.map(|seen| seen.present().is_some_and(|it| it.has_rules()))
        else {
            return;
        };
        let stage = if has_rules { Stage::Registered } else { Stage::Routed };
        let probe = async {
            if stage == Stage::Routed {
                service.publish_not_ready().await?;
            }
            send(client, stage).await
        };
        let outcome = timeout(TIMEOUT, probe).await.unwrap_or_else(|_| Err("no answer in time".into()));
        progress.send_modify(|progress| match &outcome {
            Ok(()) => *progress = Progress { reached: Some(stage), failure: None },
            Err(cause) => progress.failure = Some(cause.clone()),
        });
        match (outcome, stage) {
            (Ok(()), Stage::Registered) => return,
            (Ok(()), Stage::Routed) => {
                let _ = mutating.changed().await;
                pause = FIRST_PAUSE;
            }
            (Err(_), _) => {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}

async fn send(client: &kube::Client, stage: Stage) -> Result<(), String> {
    let kind = Role::Tombstone.api_resource(false);
    let mut probe = DynamicObject::new(names::INSTALLATION, &kind);
    probe.labels_mut().insert(LABEL.into(), stage.label());
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    match Api::all_with(client.clone(), &kind).create(&dry_run, &probe).await {
        Err(kube::Error::Api(status)) if status.reason == ANSWERED => Ok(()),
        // With no spec it is invalid, which the API server finds only after the mutating webhooks.
        Ok(_) => Err("it made no call".into()),
        Err(kube::Error::Api(status)) if status.code == 422 => Err("it made no call".into()),
        Err(kube::Error::Api(status)) => Err(redact(&status.message)),
        Err(error) => Err(cause(&error)),
    }
}
