//! A watch that never ends, and says when it has a gap.
//!
//! kube's watcher puts no deadline on a list, and hides a watch that does not start. Its client sends no
//! keep-alive probes either, so only a deadline shows that a connection has died.

use std::{fmt::Debug, time::Duration, vec};

use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout};

use super::cause;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A watch that ends sooner, with no event, was turned away.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

pub enum Change<K> {
    /// What was known may be out of date. Every object follows as `Put`, and then `Listed`.
    Gap,
    Put(K),
    Removed(K),
    Listed,
}

#[derive(Clone, Copy)]
struct Deadlines {
    page: Duration,
    start: Duration,
    silence: Duration,
}

/// The API server gives a list 60 s, queues a request for up to 15 s, and sends a bookmark every minute.
const DEADLINES: Deadlines = Deadlines {
    page: Duration::from_secs(70),
    start: Duration::from_secs(20),
    silence: Duration::from_secs(75),
};

pub fn in_pages_of(size: u32) -> ListParams {
    ListParams::default().limit(size)
}

/// After any error it lists again: a watch that resumes does not say when it has caught up.
pub fn changes<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = Change<K>> + Send + Unpin
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    Watch::new(api, params, DEADLINES).into_stream()
}

/// As `changes`, but without the objects that exist already, bar one. `Listed` says that no later change is missed.
pub fn events<K>(api: Api<K>) -> impl Stream<Item = Change<K>> + Send + Unpin
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    Watch { lists_all: false, ..Watch::new(api, in_pages_of(1), DEADLINES) }.into_stream()
}

struct Watch<K> {
    api: Api<K>,
    params: ListParams,
    lists_all: bool,
    deadlines: Deadlines,
    phase: Phase<K>,
    /// Where the next watch starts.
    version: String,
    /// When the list began, or is to.
    started: Instant,
    pause: Duration,
}

enum Phase<K> {
    Pausing,
    /// `token` is `None` for the first page.
    Asking {
        token: Option<String>,
    },
    /// `token` is `None` on the last page.
    Listing {
        page: vec::IntoIter<K>,
        token: Option<String>,
    },
    Connecting,
    Watching {
        events: BoxStream<'static, kube::Result<WatchEvent<K>>>,
        from: (Instant, String),
    },
}

impl<K> Watch<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    fn new(api: Api<K>, params: ListParams, deadlines: Deadlines) -> Self {
        let (phase, version) = (Phase::Pausing, String::new());
        Self {
            api,
            params,
            lists_all: true,
            deadlines,
            phase,
            version,
            started: Instant::now(),
            pause: FIRST_PAUSE,
        }
    }

    fn into_stream(self) -> BoxStream<'static, Change<K>> {
        stream::unfold(self, |mut watch| async move { Some((watch.next().await, watch)) }).boxed()
    }

    async fn next(&mut self) -> Change<K> {
        loop {
            match self.step().await {
                Ok(Some(change)) => return change,
                Ok(None) => {}
                Err(cause) => {
                    tracing::warn!(resource = self.api.resource_url(), cause, "watch failed; listing again");
                    let has_lasted = self.started.elapsed() > LONGEST_PAUSE;
                    self.pause = if has_lasted { FIRST_PAUSE } else { (self.pause * 2).min(LONGEST_PAUSE) };
                    (self.phase, self.started) = (Phase::Pausing, Instant::now() + self.pause);
                    return Change::Gap;
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<Change<K>>, String> {
        match &mut self.phase {
            Phase::Pausing => {
                sleep_until(self.started).await;
                self.phase = Phase::Asking { token: None };
                return Ok(Some(Change::Gap));
            }
            Phase::Asking { token } => {
                let params = ListParams { continue_token: token.take(), ..self.params.clone() };
                let list = within(self.deadlines.page, self.api.list(&params)).await?;
                self.version = version(list.metadata.resource_version)?;
                let token = list.metadata.continue_.filter(|token| self.lists_all && !token.is_empty());
                self.phase = Phase::Listing { page: list.items.into_iter(), token };
            }
            Phase::Listing { page, token } => match page.next() {
                Some(object) => return Ok(Some(Change::Put(object))),
                None if token.is_some() => self.phase = Phase::Asking { token: token.take() },
                None => {
                    self.phase = Phase::Connecting;
                    return Ok(Some(Change::Listed));
                }
            },
            Phase::Connecting => {
                let params =
                    WatchParams { field_selector: self.params.field_selector.clone(), ..Default::default() };
                let events = within(self.deadlines.start, self.api.watch(&params, &self.version)).await?;
                let from = (Instant::now(), self.version.clone());
                self.phase = Phase::Watching { events: events.boxed(), from };
            }
            Phase::Watching { events, from } => match timeout(self.deadlines.silence, events.next()).await {
                Ok(Some(event)) => return self.take(event.map_err(|error| cause(&error))?),
                Ok(None) if from.0.elapsed() < SHORTEST_WATCH && from.1 == self.version => {
                    return Err("the API server ended the watch at once".into());
                }
                // Resuming replays what was missed, such as the moment in which an owner was orphaning.
                Ok(None) | Err(_) => self.phase = Phase::Connecting,
            },
        }
        Ok(None)
    }

    fn take(&mut self, event: WatchEvent<K>) -> Result<Option<Change<K>>, String> {
        let (reached, change) = match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                (object.resource_version(), Some(Change::Put(object)))
            }
            WatchEvent::Deleted(object) => (object.resource_version(), Some(Change::Removed(object))),
            WatchEvent::Bookmark(bookmark) => (Some(bookmark.metadata.resource_version), None),
            WatchEvent::Error(status) => return Err(cause(&kube::Error::Api(status))),
        };
        self.version = version(reached)?;
        Ok(change)
    }
}

async fn within<T>(deadline: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let answer = timeout(deadline, call).await.map_err(|_| "the API server did not answer in time")?;
    answer.map_err(|error| cause(&error))
}

fn version(given: Option<String>) -> Result<String, String> {
    given.filter(|version| !version.is_empty()).ok_or_else(|| "the kind cannot be watched".into())
}

#[cfg(test)]
mod tests {
    use std::{
        convert::Infallible,
        future::pending,
        sync::{Arc, Mutex},
    };

    use axum::{Router, body::Body, response::Response};
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::{Value, json};

    use super::*;

    enum Answer {
        Never,
        Ends(Vec<Value>),
        FallsSilent(Vec<Value>),
    }
    use Answer::*;

    fn object(name: &str, version: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "resourceVersion": version}})
    }

    fn page(name: &str, token: &str) -> Answer {
        Ends(vec![
            json!({"metadata": {"resourceVersion": "1", "continue": token}, "items": [object(name, "1")]}),
        ])
    }

    fn event(kind: &str, object: Value) -> Value {
        json!({"type": kind, "object": object})
    }

    /// Expects these changes from an API server that gives these answers. Returns the requests' queries.
    async fn expect(answers: Vec<Answer>, changes: &[&str]) -> Vec<String> {
        let script = Arc::new(Mutex::new((answers.into_iter(), Vec::new())));
        let shared = Arc::clone(&script);
        let server = Router::new().fallback(move |uri: http::Uri| {
            let mut script = shared.lock().unwrap();
            script.1.push(uri.query().unwrap_or("").to_owned());
            let answer = script.0.next().unwrap_or(Never);
            async move {
                let (lines, silence) = match answer {
                    Never => pending().await,
                    Ends(lines) => (lines, 0),
                    FallsSilent(lines) => (lines, 1),
                };
                let lines = stream::iter(lines).map(|line| Ok::<_, Infallible>(format!("{line}\n")));
                Response::new(Body::from_stream(lines.chain(stream::pending().take(silence))))
            }
        });
        let short = Duration::from_millis(500);
        let deadlines = Deadlines { page: short, start: short, silence: short };
        let api = Api::<ConfigMap>::all(kube::Client::new(server, "default"));
        let mut watch = Watch::new(api, in_pages_of(1), deadlines);
        for expected in changes {
            let seen = match timeout(Duration::from_secs(60), watch.next()).await.unwrap() {
                Change::Gap => "gap".into(),
                Change::Put(object) => format!("+{}", object.name_any()),
                Change::Removed(object) => format!("-{}", object.name_any()),
                Change::Listed => "listed".into(),
            };
            assert_eq!(seen, *expected);
        }
        script.lock().unwrap().1.clone()
    }

    #[tokio::test]
    async fn a_list_that_hangs_starts_over_from_its_first_page() {
        let answers = vec![page("a", "more"), Never, page("a", "more"), page("b", "")];
        let queries = expect(answers, &["gap", "+a", "gap", "gap", "+a", "+b", "listed"]).await;
        let continues = Vec::from_iter(queries.iter().map(|query| query.contains("continue=more")));
        assert_eq!(continues, [false, true, false, true]);
    }

    #[tokio::test]
    async fn a_watch_that_never_starts_ends_at_once_or_has_expired_is_a_gap() {
        for answer in [Never, Ends(vec![]), FallsSilent(vec![event("ERROR", json!({"code": 410}))])] {
            let answers = vec![page("a", ""), answer, page("b", "")];
            expect(answers, &["gap", "+a", "listed", "gap", "gap", "+b", "listed"]).await;
        }
    }

    #[tokio::test]
    async fn a_watch_that_falls_silent_or_ends_resumes_where_it_was() {
        let answers = vec![
            page("a", ""),
            FallsSilent(vec![event("BOOKMARK", object("", "5"))]),
            Ends(vec![event("ADDED", object("b", "6"))]),
            FallsSilent(vec![event("DELETED", object("a", "7"))]),
        ];
        let queries = expect(answers, &["gap", "+a", "listed", "+b", "-a"]).await;
        for (query, version) in queries[1..].iter().zip([1, 5, 6]) {
            assert!(query.contains(&format!("resourceVersion={version}")), "{query}");
            assert!(query.contains("allowWatchBookmarks=true"), "{query}");
        }
    }
}
