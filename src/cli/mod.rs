//! The command line: a file per command.

mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Stamps owners and history limits on Kubernetes objects, so that garbage collection leaves no leftovers
#[derive(Parser)]
#[command(name = "ownerstamp", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Serve>),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Serve(command) => command.run(),
        }
    }
}
