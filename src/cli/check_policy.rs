//! `ownerstamp check-policy`, which the chart's hook runs.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::Args;

use super::policy_file;
use crate::server::policy_file::reload;

#[derive(Args)]
pub struct CheckPolicy {
    /// The policy
    #[arg(value_name = "FILE")]
    policy: PathBuf,
}

impl CheckPolicy {
    /// A reload is stricter than a start, and the policy has to pass both.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let name = self.policy.file_name().unwrap_or_default().to_string_lossy();
        let text = fs::read(&self.policy).with_context(|| self.policy.display().to_string())?;
        policy_file::warn(&reload(&name, &text).context("bad policy")?);
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Result<ExitCode, String> {
        let folder = tempfile::tempdir().unwrap();
        let policy = folder.path().join("policy.yaml");
        fs::write(&policy, text).unwrap();
        CheckPolicy { policy }.run().map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn it_passes_only_what_a_running_server_would_take() {
        assert_eq!(check("presets: [routes]"), Ok(ExitCode::SUCCESS));
        assert!(check("\npresets: [rootes]").unwrap_err().starts_with("bad policy: policy.yaml:2: "));
        assert!(check("# mode: audit").unwrap_err().contains("write {}"));
    }
}
