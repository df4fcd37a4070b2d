//! CPU and memory for the captured review, against OPA and a server that does nothing.

use crate::{
    contenders::Contender,
    interleaved,
    report::{Goal, MIB, bytes, row, seconds, table},
    reviews::{self, CAPTURED},
    scaled,
    support::*,
};

pub fn run() {
    let servers = [Contender::bare_webhook(), Contender::opa(), Contender::ownerstamp(&json!({}))];
    let [nothing, opa, ours] = servers.each_ref().map(|server| &server.target);
    nothing.response("/nothing", &reviews::captured());
    opa.check_the_work("/");
    ours.check_the_work("/mutate");

    let contenders = [(nothing, "/nothing"), (opa, "/"), (ours, "/mutate")];
    let [floor, opas, cpu] =
        interleaved(scaled(5), &contenders, |(it, path)| it.cpu_per_review(path, CAPTURED));
    table(&format!("One review of {} bytes", CAPTURED.len()));
    row("CPU, a server that does nothing", seconds, floor, Goal::None);
    row("CPU, OPA", seconds, opas, Goal::None);
    row("CPU, ownerstamp", seconds, cpu, Goal::Beats(20.0, "OPA", opas));
    row("CPU, ownerstamp", seconds, cpu, Goal::Within(2.0, "doing nothing", floor));
    row("peak memory, OPA", bytes, opa.pid.peak_memory(), Goal::None);
    row("peak memory, ownerstamp", bytes, ours.pid.peak_memory(), Goal::AtMost(16.0 * MIB));
}
