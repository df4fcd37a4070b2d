//! The flags that choose how a scan's result is printed.

use clap::{Args, ValueEnum};

#[derive(Args)]
pub(super) struct Output {
    /// Print in this format; name gives KIND/NAME with -n, else NAMESPACE/KIND/NAME
    #[arg(short = 'o', long = "output", value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
    /// Show every finding, where the default output cuts long groups short
    #[arg(long)]
    pub all: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Json,
    Csv,
    Html,
    Name,
}
