//! The open connections of one listener. Their number is bounded, and a newcomer always gets a place.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::task::AbortHandle;

/// What a connection has been doing.
pub struct Activity {
    epoch: Instant,
    /// Microseconds from `epoch` to the accept, or to the last start or end of a request.
    last: AtomicU64,
    in_request: AtomicBool,
    served: AtomicBool,
}

impl Activity {
    fn since(epoch: Instant) -> Self {
        let activity = Self { epoch, last: 0.into(), in_request: false.into(), served: false.into() };
        activity.touch();
        activity
    }

    pub fn request_started(&self) {
        self.touch();
        self.in_request.store(true, Relaxed);
    }

    pub fn request_ended(&self, success: bool) {
        self.touch();
        self.in_request.store(false, Relaxed);
        self.served.fetch_or(success, Relaxed);
    }

    fn touch(&self) {
        self.last.store(self.epoch.elapsed().as_micros() as u64, Relaxed);
    }

    fn is_idle_for(&self, period: Duration) -> bool {
        !self.in_request.load(Relaxed)
            && self.epoch.elapsed() >= Duration::from_micros(self.last.load(Relaxed)) + period
    }
}

struct Connection {
    activity: Arc<Activity>,
    task: AbortHandle,
}

pub struct Connections {
    capacity: usize,
    epoch: Instant,
    next_id: AtomicU64,
    open: Mutex<HashMap<u64, Connection>>,
}

impl Connections {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, epoch: Instant::now(), next_id: 0.into(), open: Mutex::default() })
    }

    pub fn spawn<F>(self: &Arc<Self>, serve: impl FnOnce(Arc<Activity>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let id = self.next_id.fetch_add(1, Relaxed);
        let activity = Arc::new(Activity::since(self.epoch));
        let (serving, connections) = (Box::pin(serve(activity.clone())), self.clone());
        // Locked first, so that a task that ends at once still finds its entry.
        let mut open = self.open();
        let task = tokio::spawn(async move {
            serving.await;
            connections.open().remove(&id);
        });
        open.insert(id, Connection { activity, task: task.abort_handle() });
    }

    pub fn is_full(&self) -> bool {
        self.open().len() >= self.capacity
    }

    pub fn is_empty(&self) -> bool {
        self.open().is_empty()
    }

    /// Closes the connection that has been quiet longest. Those never served go first, so that a flood spares
    /// the API server's; but a quarter of the places stay theirs, so that a newcomer has time to be served.
    pub fn evict(&self) {
        let mut open = self.open();
        let is_served = |connection: &Connection| connection.activity.served.load(Relaxed);
        let spare_served = open.values().filter(|it| !is_served(it)).count() > self.capacity / 4;
        let quietest = open
            .iter()
            .min_by_key(|(id, it)| (spare_served && is_served(it), it.activity.last.load(Relaxed), **id))
            .map(|(id, _)| *id);
        if let Some(connection) = quietest.and_then(|id| open.remove(&id)) {
            connection.task.abort();
        }
    }

    pub fn close_idle(&self, period: Duration) {
        for (_, connection) in self.open().extract_if(|_, it| it.activity.is_idle_for(period)) {
            connection.task.abort();
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Connection>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connect(connections: &Arc<Connections>, prepare: fn(&Activity)) {
        if connections.is_full() {
            connections.evict();
        }
        connections.spawn(|activity| {
            prepare(&activity);
            std::future::pending()
        });
    }

    fn ids(connections: &Connections) -> Vec<u64> {
        let mut ids: Vec<_> = connections.open().keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    #[tokio::test]
    async fn a_flood_pushes_out_its_own_connections_and_not_a_served_one() {
        let connections = Connections::new(4);
        connect(&connections, |it| it.request_ended(true));
        (0..10).for_each(|_| connect(&connections, |_| {}));
        assert_eq!(ids(&connections), [0, 8, 9, 10]);
    }

    #[tokio::test]
    async fn served_connections_cannot_keep_newcomers_out() {
        let connections = Connections::new(8);
        (0..8).for_each(|_| connect(&connections, |it| it.request_ended(true)));
        (0..3).for_each(|_| connect(&connections, |_| {}));
        assert_eq!(ids(&connections), [3, 4, 5, 6, 7, 8, 9, 10]);
    }

    #[tokio::test]
    async fn a_connection_in_a_request_is_never_idle() {
        let connections = Connections::new(4);
        connect(&connections, Activity::request_started);
        connect(&connections, |it| it.request_ended(true));
        connections.close_idle(Duration::from_secs(60));
        assert_eq!(ids(&connections), [0, 1]);
        connections.close_idle(Duration::ZERO);
        assert_eq!(ids(&connections), [0]);
    }
}
