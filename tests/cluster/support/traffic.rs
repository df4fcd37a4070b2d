//! Steady writes during a fault, and the count of those failed, missed and wrongly deleted.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::*;

const PAUSE: Duration = Duration::from_millis(60);
const MAX_WRITES_PER_WRITER: usize = 5000;
/// How many writes each writer makes before the fault, and after it.
const MARGIN: usize = 5;

/// One writer for each: they cover both stamping entries, and both kinds of reference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Workloads,
    DirectDependents,
    AnchoredDependents,
}

const WRITERS: [Writer; 3] = [Writer::Workloads, Writer::DirectDependents, Writer::AnchoredDependents];

impl Writer {
    /// Before 1.31 a generated name that is taken fails the write, so each has its number too.
    fn manifest(self, number: usize) -> Value {
        let manifest = match self {
            Writer::Workloads => deployment("web").with(json!({"spec": {"replicas": 0, "paused": true}})),
            Writer::DirectDependents => config_map("").delete_with("service/owner").delay("0s"),
            Writer::AnchoredDependents => config_map("").delete_with("service/owner").delay("1s"),
        };
        manifest.generate_name(&format!("write-{number}-"))
    }
}

#[derive(Debug)]
pub struct Write {
    pub writer: Writer,
    pub during: Range<Instant>,
    pub reply: Reply,
}

impl Write {
    pub fn failed(&self) -> bool {
        !self.reply.is_success()
    }

    /// Stored without the stamp that it should have got.
    pub fn missed(&self) -> bool {
        !self.failed()
            && match self.writer {
                Writer::Workloads => self.reply.accepted().history_limit() == Some(10),
                _ => self.reply.accepted().owner_references().is_empty(),
            }
    }

    pub fn overlaps(&self, period: &Range<Instant>) -> bool {
        self.during.start < period.end && period.start < self.during.end
    }
}

pub struct Traffic<'a> {
    pub ns: Session<'a>,
    writes: Mutex<Vec<Write>>,
}

impl Traffic<'_> {
    /// Waits until every writer has ended `count` more writes.
    pub fn await_writes(&self, count: usize) {
        let since = Instant::now();
        eventually("more writes", || {
            let writes = self.writes.lock().unwrap();
            let recent =
                |writer| writes.iter().filter(|it| it.writer == writer && it.during.start > since).count();
            WRITERS.into_iter().all(|writer| recent(writer) >= count)
        });
    }
}

pub struct Tally {
    pub namespace: String,
    pub writes: Vec<Write>,
}

impl Tally {
    pub fn harmed(&self) -> impl Iterator<Item = &Write> {
        self.writes.iter().filter(|write| write.failed() || write.missed())
    }

    /// Every write that failed or missed its stamp is `excused`.
    #[track_caller]
    pub fn assert_harm_only(&self, excused: impl Fn(&Write) -> bool) {
        let unexcused: Vec<_> = self.harmed().filter(|write| !excused(write)).collect();
        assert!(unexcused.is_empty(), "{} writes were harmed, first {:#?}", unexcused.len(), unexcused[0]);
    }

    #[track_caller]
    pub fn assert_unharmed(&self) {
        self.assert_harm_only(|_| false);
    }
}

impl Sandbox {
    /// Runs `fault`, which must leave things working, under steady writes. Insists that nothing was deleted.
    #[track_caller]
    pub fn under_traffic(&self, name: &str, fault: impl FnOnce(&Traffic)) -> Tally {
        let traffic = Traffic { ns: self.namespace("traffic"), writes: Mutex::default() };
        traffic.ns.create(&service("owner"));
        eventually("the API server to call the replicas", || {
            let reply = traffic.ns.dry_run().try_create(&Writer::DirectDependents.manifest(0));
            reply.is_success() && reply.accepted().is_stamped()
        });
        thread::scope(|scope| {
            // Dropped by a panic too, which ends the writers.
            let _running = WRITERS.map(|writer| {
                let (running, stopped) = mpsc::channel::<()>();
                let traffic = &traffic;
                scope.spawn(move || {
                    for number in 0..MAX_WRITES_PER_WRITER {
                        let start = Instant::now();
                        let reply = traffic.ns.try_create(&writer.manifest(number));
                        traffic.writes.lock().unwrap().push(Write {
                            writer,
                            during: start..Instant::now(),
                            reply,
                        });
                        if stopped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
                            break;
                        }
                    }
                });
                running
            });
            traffic.await_writes(MARGIN);
            fault(&traffic);
            traffic.await_writes(MARGIN);
        });
        self.await_sweep();

        let writes = std::mem::take(&mut *traffic.writes.lock().unwrap());
        let stored = [traffic.ns.list("apps/v1", "Deployment"), traffic.ns.list("v1", "ConfigMap")].concat();
        let alive: HashSet<_> = stored.iter().filter(|it| !it.is_terminating()).map(Object::uid).collect();
        let count = |counts: &dyn Fn(&Write) -> bool| writes.iter().filter(|write| counts(write)).count();
        let deleted = count(&|write| !write.failed() && !alive.contains(write.reply.accepted().uid()));
        let (failed, missed) = (count(&Write::failed), count(&Write::missed));
        eprintln!(
            "{name}: {} writes, {failed} failed, {missed} missed, {deleted} wrongly deleted",
            writes.len()
        );
        assert_eq!(deleted, 0, "{name} had objects deleted");
        Tally { namespace: traffic.ns.namespace.clone(), writes }
    }
}
