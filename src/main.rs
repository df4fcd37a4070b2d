use std::process::ExitCode;

use clap::Parser;
use ownerstamp::cli::Cli;

fn main() -> ExitCode {
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("ownerstamp: {error:#}");
        ExitCode::from(2)
    })
}
