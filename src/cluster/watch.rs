//! A watch that never ends, and says when it has a gap.

use std::{fmt::Debug, time::Duration};

use futures::{Stream, StreamExt, stream};
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub enum Change<K> {
    /// What was known may be out of date. Every object follows as `Put`, and then `Listed`.
    Gap,
    Put(K),
    Removed(K),
    Listed,
}

pub fn in_pages_of(size: u32) -> watcher::Config {
    watcher::Config::default().page_size(size)
}

/// After any error it lists again: a watcher that resumes does not say when it has caught up.
pub fn changes<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Change<K>> + Send + Unpin
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    let start = move || watcher::watcher(api.clone(), config.clone()).boxed();
    let state = (None, FIRST_PAUSE, tokio::time::Instant::now(), start, url);
    Box::pin(stream::unfold(state, |(events, mut pause, mut started, start, url)| async move {
        let mut events = match events {
            Some(events) => events,
            None => {
                tokio::time::sleep_until(started).await;
                start()
            }
        };
        let change = match events.next().await {
            Some(Ok(Event::Init)) => Change::Gap,
            Some(Ok(Event::InitApply(object) | Event::Apply(object))) => Change::Put(object),
            Some(Ok(Event::Delete(object))) => Change::Removed(object),
            Some(Ok(Event::InitDone)) => Change::Listed,
            failure => {
                pause = if started.elapsed() > LONGEST_PAUSE {
                    FIRST_PAUSE
                } else {
                    (pause * 2).min(LONGEST_PAUSE)
                };
                started = tokio::time::Instant::now() + pause;
                tracing::warn!(
                    resource = url,
                    cause = failure.and_then(Result::err).map(describe),
                    "watch failed; listing again"
                );
                return Some((Change::Gap, (None, pause, started, start, url)));
            }
        };
        Some((change, (Some(events), pause, started, start, url)))
    }))
}

fn describe(error: watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => super::cause(&error),
        WatchError(status) => super::cause(&kube::Error::Api(status)),
        NoResourceVersion => "the kind cannot be watched".into(),
    }
}
