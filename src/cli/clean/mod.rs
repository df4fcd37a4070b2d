//! `ownerstamp clean`: scans, saves the leftovers' manifests, scans again, and deletes what is still the same.

mod backup;
mod manifest;
mod removal;
mod report;
mod review;

use std::{path::PathBuf, process::ExitCode};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};

use super::{
    connection::Connection,
    naming::not_empty,
    scan::{Check, Confidence, Finding, Thresholds},
};
use crate::inventory::{Node, Survey};
use report::Report;

const EXAMPLES: &str = "\
Without --apply it changes nothing, and lists what it would delete. It skips what has a keep marker, is tracked
by a deployment tool, or owns anything but its own pods. It saves the manifests first, and checks each object
again just before it deletes it. It works with your rights, and needs no ownerstamp in the cluster.

Exits with 1 if an object failed, and with 2 on bad input or if the backup cannot be written.

Examples:
  # What would go in the whole cluster?
  ownerstamp clean -A

  # Delete one namespace's unused ConfigMaps and Secrets, and bring them back
  ownerstamp clean -n shop --only unused-config --apply --backup shop.json
  kubectl create -f shop.json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Clean {
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = not_empty)]
    namespace: Option<String>,
    /// Every namespace, and cluster-scoped objects
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Delete the findings of these checks [default: the certain ones of dead-autoscaler, dead-budget, dead-binding
    /// and finished-job]
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = deleting_checks())]
    only: Vec<Check>,
    /// Delete them
    #[arg(long)]
    apply: bool,
    /// A new file for the manifests [default: ownerstamp-backup-TIME.json]
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    thresholds: Thresholds,
    #[command(flatten)]
    connection: Connection,
}

const BY_DEFAULT: [Check; 4] =
    [Check::DeadAutoscaler, Check::DeadBudget, Check::DeadBinding, Check::FinishedJob];

fn deleting_checks() -> impl TypedValueParser<Value = Check> {
    // The others are hidden and not unknown, or the tip for old-history would be helm-history.
    let checks = Check::value_variants()
        .iter()
        .map(|check| PossibleValue::new(check.code()).hide(!check.can_delete()));
    PossibleValuesParser::new(checks).try_map(|code| {
        let check = Check::from_str(&code, false).ok().filter(|check| check.can_delete());
        check.ok_or_else(|| {
            format!("clean does not act on this check; ownerstamp scan --only {code} shows its cure")
        })
    })
}

/// One run of the command.
struct Job<'a> {
    options: &'a Clean,
    survey: &'a Survey,
    /// `None` for the whole cluster.
    namespace: Option<&'a str>,
}

/// A leftover as the first scan saw it.
#[derive(Clone, Copy)]
struct Target<'a> {
    finding: &'a Finding,
    node: &'a Node,
}

/// What became of a target.
enum Outcome {
    ToDelete,
    /// With a remark, which may be empty.
    Deleted(String),
    Skipped(String),
    Gone,
    Failed(String),
}

impl Clean {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.connection.run(async |survey| {
            let namespace = self.namespace.as_deref().unwrap_or(survey.remote.client.default_namespace());
            let job = Job { options: &self, survey, namespace: (!self.all_namespaces).then_some(namespace) };
            let review = job.review().await?;
            let mut report = Report::new(&job, &review);
            let mut targets = Vec::new();
            for target in review.targets() {
                match job.objection(target) {
                    Some(why) => report.row(target, Outcome::Skipped(why))?,
                    None => targets.push(target),
                }
            }
            if !self.apply {
                targets.into_iter().try_for_each(|target| report.row(target, Outcome::ToDelete))?;
            } else if !targets.is_empty() {
                let saved = job.back_up(targets, &mut report).await?;
                job.remove(saved, &mut report).await?;
            }
            Ok(report.finish()?)
        })
    }
}

impl Job<'_> {
    fn checks(&self) -> &[Check] {
        if self.options.only.is_empty() { &BY_DEFAULT } else { &self.options.only }
    }

    /// Why it may not be deleted.
    fn objection(&self, Target { finding, .. }: Target) -> Option<String> {
        if !finding.is_cleanable() {
            return Some(
                finding.spared.map_or_else(|| format!("its cure is {}", finding.cure), |why| why.to_string()),
            );
        }
        (self.options.only.is_empty() && finding.confidence == Confidence::Likely)
            .then(|| format!("{}; --only {} deletes it all the same", finding.reason, finding.check.code()))
    }
}
