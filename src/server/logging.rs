//! JSON lines on standard error. A thread writes them in batches, so that no review waits for a log.

use std::{
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use tracing::{level_filters::LevelFilter, warn};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

const BATCH_PERIOD: Duration = Duration::from_millis(10);
/// Lines past this are dropped and counted while nothing reads standard error.
const MAX_QUEUED_BYTES: usize = 1 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Queue {
    lines: Vec<u8>,
    dropped: usize,
    /// From the first queued line until all are written.
    busy: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: Vec::new(), dropped: 0, busy: false });
static BUSY_CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start(level: LevelFilter) -> anyhow::Result<FlushOnDrop> {
    // Libraries stay silent: the Kubernetes client logs whole bodies that it cannot parse.
    let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let json = fmt::layer().json().flatten_event(true).with_current_span(false).with_span_list(false);
    tracing_subscriber::registry()
        .with(json.with_target(false).with_writer(|| Line))
        .with(only_ours)
        .try_init()?;
    thread::Builder::new().name("log".into()).spawn(write_batches)?;
    Ok(FlushOnDrop)
}

fn write_batches() {
    let mut batch = Vec::new();
    loop {
        drop(BUSY_CHANGED.wait_while(queue(), |queue| !queue.busy));
        thread::sleep(BATCH_PERIOD);
        let dropped = {
            let mut queue = queue();
            std::mem::swap(&mut queue.lines, &mut batch);
            std::mem::take(&mut queue.dropped)
        };
        let _ = io::stderr().write_all(&batch);
        batch.clear();
        if dropped > 0 {
            warn!(lines = dropped, "log lines were dropped because standard error was not read");
        }
        let mut queue = queue();
        queue.busy = !queue.lines.is_empty();
        BUSY_CHANGED.notify_all();
    }
}

/// Receives each event as one whole line.
struct Line;

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = queue();
        if queue.lines.len() + line.len() > MAX_QUEUED_BYTES {
            queue.dropped += 1;
        } else {
            queue.lines.extend_from_slice(line);
        }
        if !std::mem::replace(&mut queue.busy, true) {
            BUSY_CHANGED.notify_all();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        drop(BUSY_CHANGED.wait_timeout_while(queue(), FLUSH_TIMEOUT, |queue| queue.busy));
    }
}
