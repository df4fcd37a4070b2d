//! `ownerstamp scan`.

mod anchors;
mod check;
mod criteria;
mod cures;
mod finding;
mod history;
mod labels;
mod leftovers;
mod output;
mod references;
mod report;
mod routes;
mod scene;
mod spared;
mod stamps;
mod trial;

pub(super) use check::Check;
pub(super) use criteria::{Criteria, Thresholds};
pub(super) use finding::{Confidence, Finding, Fix, Size, Spared};
pub(super) use report::{Age, LIKELY};
pub(super) use scene::{Found, Scene};

use std::{path::PathBuf, process::ExitCode};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser},
};
use jiff::Timestamp;

use super::{connection::Connection, naming::not_empty, policy_file, terminal};
use crate::{inventory::Installation, policy::Mode};
use output::Output;
use report::Report;

const ANY: &str = "any";
const DENIED: &str = "denied";
const NOT_SCANNED: &str = "not-scanned";

const EXAMPLES: &str = "\
It only reads, and needs no ownerstamp in the cluster. Without --policy it goes by the installed policy, or by
the default one.

Exits with 1 as --fail-on says, and with 2 if it cannot scan at all.

Examples:
  # The leftovers of the whole cluster, each with its cure
  ownerstamp scan

  # What would this policy stamp, deny and tie to what?
  ownerstamp scan --policy new.yaml

  # Fail a CI job on dead routes, or if something could not be read
  ownerstamp scan -n shop --fail-on dead-route,not-scanned -o json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Scan {
    /// Scan only this namespace
    #[arg(short, long, value_name = "NAME", value_parser = not_empty)]
    namespace: Option<String>,
    /// Scan the whole cluster, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Go by this policy as if it were enforced, and show what each of its rules would do
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Report only these kinds of finding
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    only: Vec<Check>,
    /// Exit with 1 on these kinds of finding; any is each finding and denial
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = failures())]
    #[arg(num_args = 0..=1, default_missing_value = ANY)]
    fail_on: Vec<String>,
    /// The label to total by, on the object, its controller or its namespace
    #[arg(long, value_name = "KEY", default_value = "team")]
    team_label: String,
    #[command(flatten)]
    thresholds: Thresholds,
    #[command(flatten)]
    connection: Connection,
}

fn failures() -> PossibleValuesParser {
    let checks = Check::value_variants().iter().map(|check| check.code());
    [ANY, DENIED, NOT_SCANNED].into_iter().chain(checks).map(PossibleValue::new).into()
}

impl Scan {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let on_trial = self.policy.as_deref().map(policy_file::read).transpose()?;
        self.connection.run(async |survey| {
            let mut installation = Installation::read(survey, self.namespace.as_deref()).await?;
            let advice = self.advice(&installation);
            if let Some(mut policy) = on_trial {
                policy.rules.iter_mut().for_each(|rule| rule.mode = Mode::Enforce);
                (installation.policy, installation.policy_gap) = (policy, None);
            }
            installation.policy.mode = Mode::Enforce;
            let shell = self.connection.shell();
            let scene =
                Scene { criteria: self.criteria(), survey, installation: &installation, shell: &shell };
            let Found { graph, findings, effects, opted_out, gaps } = scene.find().await?;
            let report = Report {
                output: &self.output,
                scene: &scene,
                graph,
                findings,
                effects,
                opted_out,
                gaps,
                advice,
                now: Timestamp::now(),
            };
            survey.progress.finish_and_clear();
            report.write(&mut terminal::stdout())?;
            Ok(ExitCode::from(u8::from(self.fail_on.iter().any(|what| report.has(what)))))
        })
    }

    fn criteria(&self) -> Criteria<'_> {
        Criteria {
            namespace: self.namespace.as_deref(),
            only: &self.only,
            thresholds: &self.thresholds,
            team_label: &self.team_label,
            is_trial: self.policy.is_some(),
        }
    }

    /// What has to happen before the cures that call `adopt` do anything.
    fn advice(&self, installation: &Installation) -> Option<&'static str> {
        if !installation.is_installed {
            Some("ownerstamp is not installed in this cluster, and adopt needs it.")
        } else if self.policy.is_some() {
            Some("adopt stamps by the installed policy, so install this one first.")
        } else {
            (installation.policy.mode == Mode::Audit)
                .then_some("The policy is in audit mode, where adopt adds nothing.")
        }
    }
}
