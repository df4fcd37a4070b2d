//! A row for each object as it is done, so that an interrupted run shows how far it came, and then the sums.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use console::style;
use jiff::Timestamp;

use super::{Job, Outcome, Target, manifest, review::Review};
use crate::{
    cli::{
        scan::{Age, Confidence, LIKELY, Size},
        table::Table,
        terminal::{counted, safe},
    },
    names,
};

const TO_DELETE: &str = "to delete";
const DELETED: &str = "deleted";

pub(super) struct Report<'a> {
    job: &'a Job<'a>,
    review: &'a Review,
    table: Table<6>,
    now: Timestamp,
    results: BTreeMap<&'static str, usize>,
    failures: Vec<String>,
    /// These three are of the objects that go.
    size: Size,
    likely: usize,
    losses: BTreeMap<(String, &'static str), usize>,
    backup: Option<String>,
}

fn cells(target: Target, now: Timestamp, result: &str, detail: &str) -> [String; 6] {
    let Target { finding, node } = target;
    let age = finding.since.map(|since| Age::between(since, now).to_string()).unwrap_or_default();
    let namespace = node.namespace.as_deref().unwrap_or("(none)");
    [namespace.into(), node.short(), finding.check.code().into(), age, result.into(), detail.into()]
}

impl<'a> Report<'a> {
    pub fn new(job: &'a Job, review: &'a Review) -> Self {
        let now = Timestamp::now();
        let widest = review.targets().map(|target| cells(target, now, TO_DELETE, ""));
        Self {
            job,
            review,
            table: Table::new(["NAMESPACE", "OBJECT", "CHECK", "AGE", "RESULT", "REASON"], widest),
            now,
            results: BTreeMap::new(),
            failures: Vec::new(),
            size: Size::default(),
            likely: 0,
            losses: BTreeMap::new(),
            backup: None,
        }
    }

    pub fn row(&mut self, target: Target, outcome: Outcome) -> io::Result<()> {
        let Target { finding, node } = target;
        let (word, detail) = match outcome {
            Outcome::ToDelete => (TO_DELETE, finding.reason.clone()),
            Outcome::Deleted(remark) if remark.is_empty() => (DELETED, finding.reason.clone()),
            Outcome::Deleted(remark) => (DELETED, format!("{}; {remark}", finding.reason)),
            Outcome::Skipped(why) => ("skipped", why),
            Outcome::Gone => ("gone", String::new()),
            Outcome::Failed(cause) => {
                self.failures.push(format!("{}: {cause}", node.id()));
                ("failed", cause)
            }
        };
        if word == self.done() {
            self.size = finding.size.into_iter().chain([self.size]).sum();
            self.likely += usize::from(finding.confidence == Confidence::Likely);
            if let Some(loss) = manifest::loss(&node.kind) {
                *self.losses.entry((node.kind.kind.clone(), loss)).or_default() += 1;
            }
        }
        if self.results.is_empty() {
            self.line(&self.table.head())?;
        }
        *self.results.entry(word).or_default() += 1;
        self.line(&self.table.row(cells(target, self.now, word, &detail)))
    }

    /// Told before the first delete, in case the run is interrupted.
    pub fn saved(&mut self, count: usize, path: &Path) -> io::Result<()> {
        let path = path.display().to_string();
        self.backup = Some(self.job.options.connection.shell().kubectl(&["create", "-f", &path], None));
        self.line(&format!("Saved {} to {}", counted(count, "manifest"), safe(&path)))
    }

    fn line(&self, text: &str) -> io::Result<()> {
        self.job.survey.progress.suspend(|| writeln!(io::stdout(), "{text}"))
    }

    fn done(&self) -> &'static str {
        if self.job.options.apply { DELETED } else { TO_DELETE }
    }

    pub fn finish(mut self) -> io::Result<ExitCode> {
        self.job.survey.progress.finish_and_clear();
        let (mut out, apply) = (io::stdout().lock(), self.job.options.apply);
        if !self.results.is_empty() {
            writeln!(out)?;
        }
        self.write_gaps(&mut out)?;
        self.write_cautions(&mut out)?;
        for failure in &self.failures {
            writeln!(out, "{} {}", style("failed:").red(), safe(failure))?;
        }

        let count = self.results.remove(self.done()).unwrap_or(0);
        let size = if self.size == Size::default() { String::new() } else { format!(" ({})", self.size) };
        let others: String = self.results.iter().map(|(word, count)| format!(", {count} {word}")).collect();
        let place =
            self.job.namespace.map_or("the whole cluster".into(), |name| format!("namespace {}", safe(name)));
        writeln!(out, "{count} {}{size}{others} in {place}", self.done())?;
        match self.backup {
            Some(restore) if count > 0 => writeln!(out, "To bring them back: {}", style(restore).green())?,
            _ if !apply => {
                let older_than = self.job.options.thresholds.older_than;
                writeln!(
                    out,
                    "This was a preview, of what is older than {older_than}; --apply saves the manifests and deletes."
                )?;
                writeln!(out, "To keep an object, annotate it {}=none.", names::DELETE_WITH)?;
            }
            _ => {}
        }
        Ok(ExitCode::from(u8::from(!self.failures.is_empty())))
    }

    fn write_gaps(&self, out: &mut impl Write) -> io::Result<()> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        self.review
            .found
            .gaps
            .iter()
            .for_each(|gap| by_cause.entry(&gap.cause).or_default().push(&*gap.what));
        for (cause, kinds) in by_cause {
            writeln!(
                out,
                "{} {}",
                style("not scanned:").yellow(),
                safe(&format!("{}: {cause}", kinds.join(", ")))
            )?;
        }
        if !self.review.sees_all_dependents && self.results.contains_key(self.done()) {
            writeln!(
                out,
                "Not all that these objects could own can be read, so any such dependent is orphaned and stays."
            )?;
        }
        Ok(())
    }

    fn write_cautions(&self, out: &mut impl Write) -> io::Result<()> {
        let caution = style("caution:").yellow();
        for ((kind, loss), count) in &self.losses {
            writeln!(out, "{caution} {}: the backup cannot bring back {loss}", counted(*count, kind))?;
        }
        if self.likely > 0 {
            writeln!(out, "{caution} {}: {LIKELY}", counted(self.likely, "likely leftover"))?;
        }
        Ok(())
    }
}
