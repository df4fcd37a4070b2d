//! Every published figure, as Markdown. `scripts/bench` runs it; docs/performance.md gives the methods.

#[path = "../../tests/common/mod.rs"]
pub mod common;
#[path = "../../tests/cluster/support/mod.rs"]
pub mod support;

mod audit;
mod bare_webhook;
mod contenders;
mod load;
mod process;
mod report;
mod reviews;
mod sections;

use std::{env, process::ExitCode, sync::LazyLock, thread};

const OWNERSTAMP: &str = env!("CARGO_BIN_EXE_ownerstamp");

static SCALE: LazyLock<f64> = LazyLock::new(|| {
    let Ok(text) = env::var("BENCH_SCALE") else { return 1.0 };
    let scale = text.trim().parse().ok().filter(|scale| (0.01..=1.0).contains(scale));
    scale.unwrap_or_else(|| {
        eprintln!("bench: BENCH_SCALE is {text:?}; write a number from 0.01 to 1");
        std::process::exit(2)
    })
});

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [bare_webhook::COMMAND, address] => bare_webhook::serve(address),
        ["capture"] => reviews::capture(),
        ref names => {
            let known: Vec<_> = sections::ALL.iter().map(|(name, _)| *name).collect();
            if let Some(unknown) = names.iter().find(|name| !known.contains(name)) {
                eprintln!("bench: there is no section {unknown:?}; choose from {}", known.join(", "));
                return ExitCode::from(2);
            }
            report::machine(*SCALE);
            let chosen = sections::ALL.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
            chosen.for_each(|(_, run)| run());
        }
    }
    ExitCode::SUCCESS
}

/// A count of the full run, shrunk by `BENCH_SCALE`.
fn scaled(count: usize) -> usize {
    (count as f64 * *SCALE).ceil() as usize
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Each contender's median. They take turns, in an order drawn anew for each round, so that drift cancels.
fn interleaved<T, const N: usize>(
    rounds: usize,
    contenders: &[T; N],
    measure: impl Fn(&T) -> f64,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    let (mut order, mut random) = (Vec::from_iter(0..N), fastrand::Rng::with_seed(1));
    for _ in 0..rounds {
        random.shuffle(&mut order);
        order.iter().for_each(|&turn| samples[turn].push(measure(&contenders[turn])));
    }
    samples.map(median)
}

/// Runs `work` on every number of the range, with enough threads to keep an API server busy.
fn in_parallel(numbers: std::ops::Range<usize>, work: impl Fn(usize) + Sync) {
    const THREADS: usize = 8;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let (share, work) = (numbers.clone().skip(first).step_by(THREADS), &work);
            scope.spawn(move || share.for_each(work));
        }
    });
}
