//! The command line: a file or folder per command.

mod adopt_release;
mod check_policy;
mod clean;
mod completions;
mod connection;
mod deadline;
mod explain;
mod naming;
mod policy_file;
mod scan;
mod serve;
mod shell;
mod spelling;
mod table;
mod terminal;
mod tree;
mod users;

use std::{env, io, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

const FAILED: u8 = 2;
/// What a shell reports for a process that SIGPIPE ended.
const PIPE_CLOSED: u8 = 141;

/// Stamps owners and history limits on Kubernetes objects, so that garbage collection leaves no leftovers
#[derive(Parser)]
#[command(name = "ownerstamp", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Serve>),
    /// Show what would be stamped on manifests or denied, and why; needs no cluster
    Explain(explain::Explain),
    /// Find a cluster's leftovers and unprotected objects, each with its cure
    Scan(scan::Scan),
    /// Delete leftovers that scan finds, after saving their manifests
    Clean(clean::Clean),
    /// Stamp existing objects under today's policy
    Adopt(adopt_release::Adopt),
    /// Take our owner references and labels off objects
    Release(adopt_release::Release),
    /// Show who created an object, what it goes with, and what would go with it
    Tree(tree::Tree),
    /// Print a shell's completion script
    Completions(completions::Completions),
    /// Fail if a running server would refuse this policy; for the chart's hook
    #[command(hide = true)]
    CheckPolicy(check_policy::CheckPolicy),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let matches = Cli::command().bin_name(program()).get_matches();
    let result = match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Serve(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Scan(command) => command.run(),
        Command::Clean(command) => command.run(),
        Command::Adopt(command) => command.run(),
        Command::Release(command) => command.run(),
        Command::Tree(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::CheckPolicy(command) => command.run(),
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::from(PIPE_CLOSED);
        }
        terminal::tell(format_args!("{error:#}"));
        ExitCode::from(FAILED)
    })
}

/// How the user calls this binary. kubectl runs a plugin by the name `kubectl-ownerstamp`.
fn program() -> &'static str {
    let called = env::args_os().next().unwrap_or_default();
    let is_plugin = Path::new(&called).file_stem().is_some_and(|name| name == "kubectl-ownerstamp");
    if is_plugin { "kubectl ownerstamp" } else { "ownerstamp" }
}
