//! A platform's controller that keeps editing webhook configurations, and the count of both sides' writes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::*;

const PERIOD: Duration = Duration::from_millis(200);

pub struct Editor<'a> {
    sandbox: &'a Sandbox,
    edit: fn(&mut Value),
    writes: AtomicUsize,
}

impl Editor<'_> {
    /// Runs `act` while `edit` is applied to each of our configurations over and over.
    pub fn beside(sandbox: &Sandbox, edit: fn(&mut Value), act: impl FnOnce(&Editor)) {
        let editor = &Editor { sandbox, edit, writes: AtomicUsize::new(0) };
        thread::scope(|scope| {
            // Dropped by a panic too, which ends the loop.
            let (_running, stopped) = mpsc::channel::<()>();
            scope.spawn(move || {
                while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                    let stored =
                        editor.edited().into_iter().filter(|it| sandbox.admin().try_replace(it).is_success());
                    editor.writes.fetch_add(stored.count(), Ordering::Relaxed);
                }
            });
            act(editor);
        });
    }

    /// The configurations that it would change now, as changed.
    fn edited(&self) -> Vec<Value> {
        let stored = configurations().into_iter().filter_map(|it| self.sandbox.admin().get(&it));
        let edit = |stored: Value| {
            let mut edited = stored.clone();
            (self.edit)(&mut edited);
            (edited != stored).then_some(edited)
        };
        stored.filter_map(edit).collect()
    }

    pub fn writes(&self) -> usize {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn await_content(&self) {
        eventually("the platform to have nothing left to edit", || self.edited().is_empty());
    }

    /// Neither side writes any more.
    #[track_caller]
    pub fn assert_no_fight(&self) {
        self.await_content();
        self.sandbox.assert_registration_at_rest();
        let ours = self.sandbox.log().matches("wrote the webhook configuration").count();
        eprintln!("{} writes by the platform, {ours} by the server", self.writes());
    }
}

pub fn entries(configuration: &mut Value) -> &mut Vec<Value> {
    configuration["webhooks"].as_array_mut().unwrap()
}

pub fn namespace_expressions(entry: &mut Value) -> &mut Vec<Value> {
    let list = &mut entry["namespaceSelector"]["matchExpressions"];
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut().unwrap()
}

pub fn not_in(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "NotIn", "values": values})
}
