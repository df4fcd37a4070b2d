//! The self-managed CA. Replicas share it through a Secret, and each signs its own leaf in memory.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::Api;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tracing::{error, info, warn};

use super::{Authority, CLOCK_PERIOD, Identity, Lifetimes, unix_now};
use crate::{
    cluster::follow::{WatchState, follow, replace},
    tasks,
};

const CERTIFICATE: &str = "ca.crt";
const KEY: &str = "ca.key";
/// `helm upgrade --force-replace` empties the Secret first, and fails if a new CA is written into the webhook
/// configurations just as it replaces them.
const PAUSE_AFTER_WIPE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub fn follow_authority(
    api: Api<Secret>,
    name: String,
    host: String,
    lifetimes: Lifetimes,
) -> watch::Receiver<Option<Identity>> {
    let (authority, authorities) = watch::channel(None);
    let (offer, offers) = watch::channel(None);
    tasks::spawn("CA renewal", keep_authority(api, name, lifetimes.ca, authority));
    // Apart, so that leaves are renewed while the API server is slow or the Secret is gone.
    tasks::spawn("certificate renewal", sign_leaves(authorities, host, lifetimes.leaf, offer));
    offers
}

/// Publishes the Secret's CA, and stores a new one when that is missing, broken or past half of its life.
async fn keep_authority(
    api: Api<Secret>,
    name: String,
    lifetime: Duration,
    authority: watch::Sender<Option<Authority>>,
) {
    let mut secrets = follow(api.clone(), &name);
    while secrets.changed().await.is_ok() {
        let seen = secrets.borrow_and_update().clone();
        let secret = match seen {
            WatchState::Present(secret) => secret,
            WatchState::Unknown => continue,
            // An uninstall removes it while the pods still drain.
            WatchState::Missing if authority.borrow().is_some() => {
                warn!(secret = name, "the CA's Secret was deleted; the CA in memory stays in use");
                continue;
            }
            WatchState::Missing => {
                error!(secret = name, "the CA's Secret does not exist; `helm upgrade` creates it");
                continue;
            }
        };
        let stored = read(&secret);
        let usable = stored.is_some();
        authority.send_if_modified(|current| {
            let is_new =
                usable && stored.as_ref().map(Authority::bundle) != current.as_ref().map(Authority::bundle);
            if is_new {
                *current = stored;
            }
            is_new
        });
        if !usable && authority.borrow().is_some() {
            let _ = timeout(PAUSE_AFTER_WIPE, secrets.clone().changed()).await;
        }
        // A write that succeeds, or loses to another replica's, comes back through the watch.
        while secrets.has_changed().is_ok_and(|changed| !changed) {
            let mut pause = CLOCK_PERIOD;
            if !usable || authority.borrow().as_ref().is_some_and(Authority::is_past_half_life) {
                match store_new(&api, secret.clone(), lifetime).await {
                    Ok(true) => info!(secret = name, "stored a new CA"),
                    Ok(false) => {}
                    Err(cause) => {
                        error!(secret = name, cause = format!("{cause:#}"), "cannot store a new CA")
                    }
                }
                pause = RETRY_PAUSE;
            }
            let _ = timeout(pause, secrets.clone().changed()).await;
        }
    }
}

fn read(secret: &Secret) -> Option<Authority> {
    let data = secret.data.as_ref()?;
    Authority::from_pem(&data.get(CERTIFICATE)?.0, &data.get(KEY)?.0).ok()
}

async fn store_new(api: &Api<Secret>, mut secret: Secret, lifetime: Duration) -> anyhow::Result<bool> {
    let authority = Authority::generate(lifetime).context("cannot make a CA")?;
    secret.data.get_or_insert_default().extend([
        (CERTIFICATE.to_owned(), ByteString(authority.bundle().to_pem())),
        (KEY.to_owned(), ByteString(authority.key_pem().into_bytes())),
    ]);
    replace(api, &secret).await
}

async fn sign_leaves(
    mut authorities: watch::Receiver<Option<Authority>>,
    host: String,
    lifetime: Duration,
    offer: watch::Sender<Option<Identity>>,
) {
    let mut renew_at = i64::MAX;
    loop {
        tokio::select! {
            Ok(()) = authorities.changed() => {}
            () = sleep(CLOCK_PERIOD) => if unix_now() < renew_at {
                continue;
            },
        }
        match authorities.borrow_and_update().as_ref().map(|authority| authority.sign(&host, lifetime)) {
            Some(Ok(identity)) => {
                renew_at = unix_now().saturating_add_unsigned(lifetime.as_secs() / 2);
                offer.send_replace(Some(identity));
            }
            Some(Err(cause)) => error!(host, cause = format!("{cause:#}"), "cannot sign a certificate"),
            None => {}
        }
    }
}
