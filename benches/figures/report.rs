//! The Markdown that a run prints.

use std::{fs, process::Command, thread};

use crate::{process::proc_field, support::*};

pub const MIB: f64 = 1024.0 * 1024.0;

/// Linear growth, measured twice, comes out a little above as often as below.
const NOISE: f64 = 1.1;

pub type Unit = fn(f64) -> String;

pub fn seconds(value: f64) -> String {
    match value.abs() {
        ..1e-4 => format!("{:.1} µs", value * 1e6),
        ..1e-3 => format!("{:.0} µs", value * 1e6),
        ..1.0 => format!("{:.2} ms", value * 1e3),
        _ => format!("{value:.2} s"),
    }
}

pub fn bytes(value: f64) -> String {
    format!("{:.1} MiB", value / MIB)
}

pub fn count(value: f64) -> String {
    value.to_string()
}

pub enum Goal<'a> {
    /// A figure for comparison.
    None,
    AtMost(f64),
    /// At most this multiple of another, named figure.
    Within(f64, &'a str, f64),
    /// Smaller than another, named figure by at least this factor.
    Beats(f64, &'a str, f64),
}

pub fn table(title: &str) {
    println!("\n### {title}\n\n| measure | figure | goal | ratio | met |\n|---|--:|---|--:|---|");
}

pub fn row(measure: &str, unit: Unit, figure: f64, goal: Goal) {
    let (goal, ratio, is_met) = match goal {
        Goal::None => return println!("| {measure} | {} | | | |", unit(figure)),
        Goal::AtMost(limit) => (format!("at most {}", unit(limit)), figure / limit, figure <= limit),
        Goal::Within(times, name, other) => {
            (format!("at most {times} × {name}"), figure / other, figure <= times * other)
        }
        Goal::Beats(times, name, other) => {
            (format!("at least {times} × better than {name}"), other / figure, figure * times <= other)
        }
    };
    let ratio = if ratio.is_finite() { format!("{ratio:.2}") } else { String::new() };
    println!(
        "| {measure} | {} | {goal} | {ratio} | {} |",
        unit(figure),
        if is_met { "yes" } else { "**no**" }
    );
}

/// Rows of times for growing inputs, each of which may grow only as fast as its input did.
#[derive(Default)]
pub struct Growth(Option<(usize, f64)>);

impl Growth {
    pub fn row(&mut self, measure: &str, size: usize, time: f64) {
        let goal = self.0.replace((size, time)).map_or(Goal::None, |(last_size, last_time)| {
            let times = NOISE * size as f64 / last_size as f64;
            Goal::Within((times * 10.0).round() / 10.0, "the size before", last_time)
        });
        row(measure, seconds, time, goal);
    }
}

pub fn machine(scale: f64) {
    let output = |program: &str, argument: &str| {
        let text = run(Command::new(program).arg(argument), "").success();
        text.lines().next().unwrap().to_owned()
    };
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!(
        "{}, {} cores, {:.0} GiB, {}, load average {} at the start.\n{}, {}, OPA {}, {}.",
        proc_field("cpuinfo", "model name").unwrap_or_else(|| output("uname", "-m")),
        thread::available_parallelism().unwrap(),
        crate::process::kibibytes("meminfo", "MemTotal").unwrap() / MIB / 1024.0,
        output("uname", "-sr"),
        load.split(' ').next().unwrap(),
        output(crate::OWNERSTAMP, "--version"),
        output("kube-apiserver", "--version"),
        output("opa", "version").trim_start_matches("Version: "),
        output("h2load", "--version"),
    );
    if scale < 1.0 || cfg!(debug_assertions) {
        println!("\n**A trial run (scale {scale}, or a debug build): its figures are not for publishing.**");
    }
}
