//! Threads for work on manifests.

use std::{panic::resume_unwind, thread};

/// Trees are parsed, printed and dropped by recursion. Only the pages that get used take memory.
const STACK_BYTES: usize = 512 << 20;
const FEWEST_PER_THREAD: usize = 64;
const MOST_THREADS: usize = 8;

/// Maps in order, on several cores, with stack enough for the deepest object.
pub fn map_deep<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let share = items.len().div_ceil(threads).max(FEWEST_PER_THREAD);
    thread::scope(|scope| {
        let start = |share| {
            let map = &map;
            let work = move || <[T]>::iter(share).map(map).collect::<Vec<_>>();
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)
        };
        let workers: Vec<_> = items.chunks(share).map(start).collect();
        let finished = workers.into_iter().map(|worker| worker.expect("a thread can be started").join());
        finished.flat_map(|results| results.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
