//! The settings as they hold now: the admin's, less what the platform keeps from the webhooks.

use std::sync::Arc;

use tokio::sync::watch;
use tracing::info;

use super::namespaces::Labels;
use crate::{
    settings::{PlatformLimits, Settings},
    tasks,
};

pub struct Scope {
    namespaces: watch::Receiver<Labels>,
    limits: watch::Sender<PlatformLimits>,
    settings: watch::Sender<Arc<Settings>>,
}

impl Scope {
    pub fn start(configured: Arc<Settings>, mut namespaces: watch::Receiver<Labels>) -> Arc<Self> {
        let (limits, settings) = (watch::Sender::default(), watch::Sender::new(configured));
        let scope = Arc::new(Self { namespaces: namespaces.clone(), limits, settings });
        let following = Arc::clone(&scope);
        tasks::spawn("hidden namespaces", async move {
            while namespaces.changed().await.is_ok() {
                following.update();
            }
        });
        scope
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    /// The settings show them when this returns.
    pub fn set_limits(&self, limits: PlatformLimits) {
        if *self.limits.borrow() != limits {
            self.limits.send_replace(limits);
            self.update();
        }
    }

    fn update(&self) {
        self.settings.send_if_modified(|settings| {
            let (limits, namespaces) = (self.limits.borrow(), self.namespaces.borrow());
            let next = settings.under(&limits, namespaces.iter().map(|(name, labels)| (&**name, &**labels)));
            for namespace in next.hidden_namespaces.difference(&settings.hidden_namespaces) {
                info!(namespace, "the platform hides this namespace from the webhooks, so it is left alone");
            }
            let is_new = (&next.hidden_namespaces, &next.refused_kinds)
                != (&settings.hidden_namespaces, &settings.refused_kinds);
            *settings = Arc::new(next);
            is_new
        });
    }
}
