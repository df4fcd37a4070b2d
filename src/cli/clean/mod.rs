//! `ownerstamp clean`: scans, saves the leftovers' manifests, scans again, and deletes what is still the same.

mod backup;
mod manifest;
mod removal;
mod report;
mod review;

use std::{path::PathBuf, process::ExitCode};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{
    connection::Connection,
    naming::not_empty,
    scan::{Check, Finding, Thresholds},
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
    /// Delete the findings of these checks
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = deleting_checks())]
    #[arg(default_value = "dead-autoscaler,dead-budget,dead-binding,finished-job")]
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

fn deleting_checks() -> impl TypedValueParser<Value = Check> {
    let checks = Check::value_variants().iter().filter(|check| check.can_delete());
    PossibleValuesParser::new(checks.map(|check| check.code())).try_map(|code| Check::from_str(&code, false))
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
                match target.objection() {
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

impl Target<'_> {
    /// Why it may not be deleted.
    fn objection(&self) -> Option<String> {
        let cure = || format!("its cure is {}", self.finding.cure);
        (!self.finding.is_cleanable()).then(|| self.finding.spared.map_or_else(cure, |why| why.to_string()))
    }
}
