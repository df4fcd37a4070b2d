//! Tells the API server from other callers, by the token that one webhook configuration holds.

use std::{sync::Arc, time::Duration};

use kube::Api;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep_until, timeout},
};

use super::{
    configuration::Configuration,
    token::{Token, Tokens},
};
use crate::{cluster::follow::WatchState, tasks};

/// However many callers guess, the API server gets no more reads than this allows.
const READ_PAUSE: Duration = Duration::from_millis(250);
const READ_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Known {
    tokens: Tokens,
    /// When the last live read began, once it has ended.
    read_at: Option<Instant>,
}

pub struct Authenticator {
    known: watch::Receiver<Known>,
    wants_read: Arc<Notify>,
}

impl Authenticator {
    pub(super) fn start(
        api: Api<Configuration>,
        name: &'static str,
        seen: watch::Receiver<WatchState<Configuration>>,
    ) -> Self {
        let (sender, known) = watch::channel(Known::default());
        let wants_read = Arc::new(Notify::new());
        let task = format!("tokens of {}/{name}", api.resource_url());
        tasks::spawn(task, keep_current(api, name, seen, wants_read.clone(), sender));
        Self { known, wants_read }
    }

    /// The API server can learn of a token before this replica's watch does. So an unknown one is refused
    /// only after a live read that began later than the call.
    pub async fn accepts(&self, token: &str) -> bool {
        let Some(token) = Token::parse(token) else { return false };
        if self.known.borrow().tokens.accept(token) {
            return true;
        }
        let (called_at, mut known) = (Some(Instant::now()), self.known.clone());
        self.wants_read.notify_one();
        let settled = known.wait_for(|it| it.tokens.accept(token) || it.read_at >= called_at).await;
        settled.is_ok_and(|it| it.tokens.accept(token))
    }
}

async fn keep_current(
    api: Api<Configuration>,
    name: &str,
    mut seen: watch::Receiver<WatchState<Configuration>>,
    wants_read: Arc<Notify>,
    known: watch::Sender<Known>,
) {
    let (mut is_wanted, mut next_read) = (false, Instant::now());
    loop {
        let read = async {
            sleep_until(next_read).await;
            let began = Instant::now();
            next_read = began + READ_PAUSE;
            (began, timeout(READ_TIMEOUT, api.get_opt(name)).await)
        };
        // An event abandons the read, whose answer could be the older of the two.
        tokio::select! {
            biased;
            Ok(()) = seen.changed() => match &*seen.borrow_and_update() {
                WatchState::Present(present) => known.send_modify(|it| it.tokens = present.tokens()),
                WatchState::Missing => known.send_modify(|it| it.tokens = Tokens::default()),
                WatchState::Unknown => {}
            },
            () = wants_read.notified(), if !is_wanted => is_wanted = true,
            (began, answer) = read, if is_wanted => {
                is_wanted = false;
                known.send_modify(|it| {
                    it.read_at = Some(began);
                    if let Ok(Ok(live)) = answer {
                        it.tokens = live.map(|live| live.tokens()).unwrap_or_default();
                    }
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use axum::Router;
    use futures::future::join_all;
    use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
    use kube::core::ApiResource;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_token_that_the_watch_has_not_shown_is_read_live_and_guesses_share_their_reads() {
        static READS: AtomicUsize = AtomicUsize::new(0);
        let server = Router::new().fallback(async || {
            READS.fetch_add(1, Ordering::Relaxed);
            let service = json!({"path": format!("/mutate/{}", "a".repeat(32))});
            json!({"metadata": {}, "webhooks": [{"clientConfig": {"service": service}}]}).to_string()
        });
        let resource = ApiResource::erase::<MutatingWebhookConfiguration>(&());
        let api = Api::all_with(kube::Client::new(server, "default"), &resource);
        let broken_watch = watch::Sender::new(WatchState::Unknown);
        let authenticator = Authenticator::start(api, "ownerstamp", broken_watch.subscribe());

        assert!(authenticator.accepts(&"a".repeat(32)).await);
        let guesses: Vec<_> = (0..100).map(|guess| format!("{guess:032}")).collect();
        assert!(!join_all(guesses.iter().map(|guess| authenticator.accepts(guess))).await.contains(&true));
        assert!(READS.load(Ordering::Relaxed) <= 3);
    }
}
