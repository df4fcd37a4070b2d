//! Live reads of what is in use. All who ask about a namespace at about the same time share one.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::try_join_all;
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep_until, timeout},
};

use super::{
    Cluster, cause,
    pages::{self, Detail},
};
use crate::{
    kinds::Kind,
    object::Object,
    usage::{self, Usage, User},
};

/// No deletion rests on a read that began longer ago than this before it was asked for.
const OLDEST_PROOF: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(20);
const PARALLEL_READS: usize = 4;

type Outcome = Result<Arc<Usage>, String>;

#[derive(Clone)]
struct Read {
    /// `None` while it waits for its turn.
    began: Option<Instant>,
    outcome: Option<Outcome>,
}

pub(super) struct Reads {
    /// By namespace, and under `None` for what storage uses.
    latest: Mutex<HashMap<Option<String>, watch::Receiver<Read>>>,
    turns: Semaphore,
}

impl Default for Reads {
    fn default() -> Self {
        Self { latest: Mutex::default(), turns: Semaphore::new(PARALLEL_READS) }
    }
}

impl Cluster {
    /// The kinds that can use what is in their namespace.
    pub fn user_kinds(&self) -> Vec<Arc<Kind>> {
        self.current_catalog().kinds().filter(|kind| usage::is_user(kind, &self.settings)).cloned().collect()
    }

    /// The user as an Anchor stores it.
    pub fn name_user(&self, user: &User) -> String {
        let catalog = self.current_catalog();
        user.to_stored(|group, kind| {
            catalog.get(group, kind).is_some_and(|kind| usage::is_user(kind, &self.settings))
        })
    }

    /// Fresh enough for a deletion to rest on.
    pub async fn usage(&self, namespace: &str) -> Outcome {
        self.read_usage(Some(namespace), OLDEST_PROOF).await
    }

    /// From a read that begins after this call.
    pub async fn usage_from_now(&self, namespace: &str) -> Outcome {
        self.read_usage(Some(namespace), Duration::ZERO).await
    }

    /// What PersistentVolumes and StorageClasses name, in any namespace.
    pub async fn storage_usage(&self) -> Outcome {
        self.read_usage(None, OLDEST_PROOF).await
    }

    async fn read_usage(&self, namespace: Option<&str>, oldest: Duration) -> Outcome {
        let is_unserved = |name: &String| {
            let unserved = self.unserved.borrow();
            unserved.contains(name) || name.split_once('.').is_some_and(|(_, group)| unserved.contains(group))
        };
        if let Some(name) = self.settings.owner_kinds.iter().map(ToString::to_string).find(is_unserved) {
            return Err(format!("{name} cannot be listed: the API server does not serve it at present"));
        }
        let mut read = {
            let key = namespace.map(String::from);
            let mut latest = self.reads.latest.lock().unwrap_or_else(PoisonError::into_inner);
            let is_fresh =
                |read: &&watch::Receiver<Read>| read.borrow().began.is_none_or(|at| at.elapsed() < oldest);
            latest.get(&key).filter(is_fresh).cloned().unwrap_or_else(|| {
                let read = self.begin_read(key.clone(), latest.get(&key).cloned());
                latest.insert(key, read.clone());
                read
            })
        };
        let done = read.wait_for(|read| read.outcome.is_some()).await;
        done.ok()
            .and_then(|read| read.outcome.clone())
            .unwrap_or_else(|| Err("the read was cut short".into()))
    }

    /// It goes on when the review that asked has timed out, so that the garbage collector's next try finds it done.
    fn begin_read(
        &self,
        namespace: Option<String>,
        previous: Option<watch::Receiver<Read>>,
    ) -> watch::Receiver<Read> {
        let (sender, read) = watch::channel(Read { began: None, outcome: None });
        let (client, reads, own) = (self.lister.clone(), Arc::clone(&self.reads), read.clone());
        let kinds = match namespace {
            Some(_) => self.user_kinds(),
            None => self.current_catalog().kinds().filter(|kind| usage::is_storage(kind)).cloned().collect(),
        };
        tokio::spawn(async move {
            // Reads that overlap would only slow each other down.
            if let Some(mut previous) = previous {
                let _ = previous.wait_for(|read| read.outcome.is_some()).await;
            }
            let turn = reads.turns.acquire().await;
            let began = Instant::now();
            sender.send_modify(|read| read.began = Some(began));
            let outcome = timeout(DEADLINE, list_all(&client, &kinds, namespace.as_deref())).await;
            drop(turn);
            let outcome =
                outcome.unwrap_or_else(|_| Err("the API server did not list its users in time".into()));
            sender.send_modify(|read| read.outcome = Some(outcome));

            sleep_until(began + OLDEST_PROOF).await;
            let mut latest = reads.latest.lock().unwrap_or_else(PoisonError::into_inner);
            if latest.get(&namespace).is_some_and(|read| read.same_channel(&own)) {
                latest.remove(&namespace);
            }
        });
        read
    }
}

async fn list_all(client: &kube::Client, kinds: &[Arc<Kind>], namespace: Option<&str>) -> Outcome {
    let usage = Mutex::new(Usage::default());
    let list = async |kind: &Arc<Kind>| {
        let add = |object: &Object| usage.lock().unwrap_or_else(PoisonError::into_inner).add(kind, object);
        let listed = pages::list(client, kind, namespace, Detail::Whole, add).await;
        listed.map_err(|error| format!("{} cannot be listed: {}", kind.resource_name(), cause(&error)))
    };
    try_join_all(kinds.iter().map(list).collect::<Vec<_>>()).await?;
    Ok(Arc::new(usage.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use http::{StatusCode, Uri};

    use super::*;
    use crate::usage::{Target, UsedKind};

    const FIRST_PAGE: &str = r#"{"metadata":{"continue":"next"},"items":[{"metadata":{"name":"a"}}]}"#;
    const LAST_PAGE: &str = r#"{"metadata":{},"items":[{"metadata":{"name":"b"},"spec":{"volumes":[{"configMap":{"name":"settings"}}]}}]}"#;

    /// From an API server that answers the first page well, and the second so.
    async fn read(status: u16, body: &'static str) -> Outcome {
        let server = Router::new().fallback(move |uri: Uri| async move {
            match uri.query().is_some_and(|query| query.contains("continue=next")) {
                true => (StatusCode::from_u16(status).unwrap(), body),
                false => (StatusCode::OK, FIRST_PAGE),
            }
        });
        let pods = Arc::new(Kind::guess("", "v1", "Pod", true));
        list_all(&kube::Client::new(server, "default"), &[pods], Some("shop")).await
    }

    #[tokio::test]
    async fn a_page_that_is_too_large_is_read_in_smaller_ones_down_to_one_object() {
        for (fits_at, is_read) in [("limit=1&", true), ("never", false)] {
            let server = Router::new().fallback(move |uri: Uri| async move {
                let fits = format!("{uri}&").contains(fits_at);
                format!("{LAST_PAGE}{}", " ".repeat(if fits { 0 } else { 5 << 20 }))
            });
            let pods = Arc::new(Kind::guess("", "v1", "Pod", true));
            assert_eq!(list_all(&kube::Client::new(server, "default"), &[pods], None).await.is_ok(), is_read);
        }
    }

    #[tokio::test]
    async fn a_list_counts_only_if_it_is_read_to_its_end() {
        let settings = Target { kind: UsedKind::ConfigMap, name: "settings".into(), selector: None };
        assert_eq!(read(200, LAST_PAGE).await.unwrap().user_of(&settings).unwrap().name, "b");
        assert_eq!(read(200, r#"{"metadata":{},"items":null}"#).await.unwrap().user_of(&settings), None);

        let cut_short = &LAST_PAGE[..LAST_PAGE.len() - 2];
        let no_list = r#"{"kind":"Status","metadata":{}}"#;
        for (status, body) in
            [(200, cut_short), (200, ""), (200, no_list), (403, ""), (404, ""), (410, ""), (500, "")]
        {
            let cause = read(status, body).await.unwrap_err();
            assert!(cause.starts_with("pods cannot be listed"), "{status} {body}: {cause}");
        }
    }
}
