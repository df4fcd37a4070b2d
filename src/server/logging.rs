//! JSON lines on standard error. A thread writes them, so that no review waits for a log.

use std::{
    io::{self, BufWriter, Stderr, Write},
    sync::OnceLock,
};

use tracing::{level_filters::LevelFilter, warn};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// About 1 MiB of usual lines. The default queue takes 4 MB even while it is empty.
const MAX_QUEUED_LINES: usize = 4096;

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

/// Dropping the guard writes the last lines.
pub fn start(level: LevelFilter) -> anyhow::Result<WorkerGuard> {
    let output = Output { stderr: BufWriter::new(io::stderr()), reported: 0 };
    let queue = NonBlockingBuilder::default().lossy(true).buffered_lines_limit(MAX_QUEUED_LINES);
    let (queue, guard) = queue.thread_name("log").finish(output);
    DROPPED.get_or_init(|| queue.error_counter());
    // Libraries stay silent: the Kubernetes client logs whole bodies that it cannot parse.
    let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let json = fmt::layer().json().flatten_event(true).with_current_span(false).with_span_list(false);
    tracing_subscriber::registry()
        .with(json.with_target(false).with_writer(queue))
        .with(only_ours)
        .try_init()?;
    Ok(guard)
}

/// Says how many lines were dropped, which the queue only counts.
struct Output {
    stderr: BufWriter<Stderr>,
    reported: usize,
}

impl Write for Output {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.stderr.write(line)
    }

    /// Called when the queue has run empty, so the warning has room until the flush blocks.
    fn flush(&mut self) -> io::Result<()> {
        let dropped = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
        if dropped > self.reported {
            warn!(
                lines = dropped - self.reported,
                "log lines were dropped because standard error was not read"
            );
            self.reported = dropped;
        }
        self.stderr.flush()
    }
}
