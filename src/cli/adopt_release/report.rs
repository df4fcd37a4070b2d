//! A row for each object as it is done, so that an interrupted run shows how far it came, and then the sums.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    process::ExitCode,
};

use console::style;

use super::{
    Job, Target, Verb,
    anchors::Removal,
    change::Outcome,
    select::{Labels, Selection},
};
use crate::{
    cli::{
        table::Table,
        terminal::{counted, safe},
    },
    inventory::{Failure, Graph},
    policy::Mode,
    values::OwnerId,
};

const FAILED: &str = "failed";
const UNCHANGED: &str = "unchanged";
const NO_WEBHOOK: &str = "no webhook answered";

pub(super) struct Report<'a> {
    job: &'a Job<'a>,
    selection: &'a Selection,
    history: Graph,
    table: Table<4>,
    results: BTreeMap<&'static str, usize>,
    revisions: usize,
    unanswered: usize,
    troubles: Vec<String>,
    anchors: Option<usize>,
    has_rows: bool,
    /// The objects that have got an owner that does not exist.
    waiting: usize,
    /// The objects that are to go once unused, and are unused already.
    never_used: usize,
    leaves_anchors: bool,
}

fn cells(target: &Target, result: &str, changes: String) -> [String; 4] {
    [target.node.namespace.as_deref().unwrap_or("(none)").into(), target.node.short(), result.into(), changes]
}

impl Job<'_> {
    fn done(&self) -> &'static str {
        match (self.verb, self.options.apply) {
            (Verb::Adopt { .. }, true) => "adopted",
            (Verb::Adopt { .. }, false) => "to adopt",
            (Verb::Release, true) => "released",
            (Verb::Release, false) => "to release",
        }
    }

    /// What is released in a Namespace still goes with it.
    fn namespace_notice(&self) -> Option<String> {
        let name = self.namespace.as_deref().filter(|it| self.installation.ties_namespace(it))?;
        (self.verb == Verb::Release).then(|| {
            format!("The Namespace itself has an owner or a deadline, and goes with all that is in it; release namespace/{name} frees it.")
        })
    }

    /// What audit mode keeps an adoption from doing.
    fn audit_notice(&self) -> Option<String> {
        let policy = Some(&self.installation.policy).filter(|_| self.verb != Verb::Release)?;
        if policy.mode == Mode::Audit {
            return Some("The policy is in audit mode, where adopt adds nothing; set mode: enforce.".into());
        }
        let rules = policy.rules.iter().filter(|rule| rule.mode == Mode::Audit).map(|rule| rule.name());
        let rules = Vec::from_iter(rules).join(", ");
        (!rules.is_empty()).then(|| format!("These rules are in audit mode, and add nothing: {rules}"))
    }
}

impl<'a> Report<'a> {
    pub fn new(job: &'a Job<'a>, selection: &'a Selection, history: Graph) -> Self {
        let widest = selection.targets.iter().map(|target| cells(target, "to release", String::new()));
        Self {
            job,
            selection,
            history,
            table: Table::new(["NAMESPACE", "OBJECT", "RESULT", "CHANGES"], widest),
            results: BTreeMap::new(),
            revisions: 0,
            unanswered: 0,
            troubles: selection.gaps.iter().map(|gap| format!("{}: {}", gap.what, gap.cause)).collect(),
            anchors: None,
            has_rows: false,
            waiting: 0,
            never_used: 0,
            leaves_anchors: false,
        }
    }

    pub fn row(&mut self, target: &Target, result: Result<Outcome, Failure>) -> anyhow::Result<()> {
        let (word, changes, mut warnings) = match result {
            Ok(outcome) => {
                let (word, changes) = self.judge(target, &outcome);
                (word, changes, outcome.warnings)
            }
            Err(failure) => {
                let cause = failure.survive()?.to_string();
                self.unanswered +=
                    usize::from(cause.contains("failed calling webhook") && cause.contains(".ownerstamp.io"));
                (FAILED, cause, Vec::new())
            }
        };
        *self.results.entry(word).or_default() += 1;
        if word == FAILED {
            self.troubles.push(format!("{}: {changes}", target.node.id()));
        }
        warnings.retain(|it| it.starts_with("ownerstamp: "));
        if word == UNCHANGED && warnings.is_empty() && !self.selection.is_named {
            return Ok(());
        }
        let mut lines = Vec::from_iter((!self.has_rows).then(|| self.table.head()));
        self.has_rows = true;
        lines.push(self.table.row(cells(target, word, changes)));
        lines.extend(warnings.iter().map(|it| format!("  {} {}", style("warning:").yellow(), safe(it))));
        Ok(self.job.survey.progress.suspend(|| writeln!(io::stdout(), "{}", lines.join("\n")))?)
    }

    fn judge(&mut self, target: &Target, outcome: &Outcome) -> (&'static str, String) {
        self.unanswered += usize::from(outcome.is_unanswered);
        let mut words = outcome.difference.words.clone();
        if let Some(limit) = outcome.difference.limit {
            match self.history.with_uid(&target.node.uid).filter(|_| self.history.gaps.is_empty()) {
                Some(workload) => {
                    let surplus = self.history.surplus(workload, limit).len();
                    self.revisions += surplus;
                    words.insert(1, format!("deletes {}", counted(surplus, "old revision")));
                }
                None => words.insert(1, "deletes its history past that".into()),
            }
        }
        let opts_out = self.job.verb == Verb::Release && target.labels == Labels::Change;
        if opts_out && target.node.kind.is_namespace() && !words.is_empty() {
            words.push("opts out all that is in it".into());
        }
        if !outcome.missing_owners.is_empty() {
            self.waiting += 1;
            let verb = if outcome.missing_owners.len() == 1 { "does" } else { "do" };
            words.insert(0, format!("{} {verb} not exist", OwnerId::list(&outcome.missing_owners)));
        }
        if let Some(users) = &outcome.users {
            self.never_used += usize::from(users.is_empty());
            words.push(users.first().map_or("no user was found".into(), |user| format!("{user} uses it")));
        }
        if !words.is_empty() {
            words.extend(outcome.remarks.iter().cloned());
        }
        match self.job.verb {
            Verb::Adopt { .. } if outcome.is_unanswered => (FAILED, NO_WEBHOOK.into()),
            Verb::Release if outcome.stays_tied => {
                (FAILED, "the webhook put our reference or TTL back".into())
            }
            _ if outcome.is_gone => ("gone", String::new()),
            _ if words.is_empty() => (UNCHANGED, String::new()),
            _ => (self.job.done(), words.join("; ")),
        }
    }

    pub fn anchors(&mut self, removal: Removal) {
        self.anchors = Some(removal.count);
        self.leaves_anchors = removal.is_forbidden;
        self.troubles.extend(removal.troubles);
    }

    pub fn trouble(&mut self, trouble: Option<String>) {
        self.troubles.extend(trouble);
    }

    pub fn has_troubles(&self) -> bool {
        !self.troubles.is_empty()
    }

    /// What is left as it is, although nothing has failed.
    fn left_alone(&self) -> Vec<String> {
        let Selection { passed, forbidden, is_whole, .. } = self.selection;
        let passed =
            passed.iter().map(|(why, count)| format!("{} passed over: {why}", counted(*count, "object")));
        let mut lines = Vec::from_iter(passed);
        if !forbidden.is_empty() {
            let kinds = counted(forbidden.len(), "kind");
            lines.push(format!("{kinds} passed over, which you may not list: {}", forbidden.join(", ")));
        }
        if *is_whole {
            lines.extend(
                self.job.survey.stale_gaps().map(|gap| format!("{} passed over: {}", gap.what, gap.cause)),
            );
            lines.extend(self.job.mentions.iter().flat_map(|it| &it.holders).map(|(holder, keys)| {
                let keys = Vec::from_iter(keys.iter().map(String::as_str)).join(", ");
                format!("{holder} keeps {keys} in a template or selector, which a purge never changes")
            }));
        }
        if self.leaves_anchors {
            lines.push(
                "Anchors stay, as you may not remove them; one that nothing references deletes nothing"
                    .into(),
            );
        }
        lines
    }

    pub fn finish(mut self) -> io::Result<ExitCode> {
        self.job.survey.progress.finish_and_clear();
        let (mut out, apply) = (io::stdout().lock(), self.job.options.apply);
        if self.has_rows {
            writeln!(out)?;
        }
        for line in self.left_alone() {
            writeln!(out, "{}", safe(&line))?;
        }
        for trouble in &self.troubles {
            writeln!(out, "{} {}", style("failed:").red(), safe(trouble))?;
        }
        if self.unanswered > 0 {
            let objects = counted(self.unanswered, "object");
            let is_needed = matches!(self.job.verb, Verb::Adopt { .. });
            let comfort = if is_needed { "" } else { "; release works without it" };
            writeln!(out, "{NO_WEBHOOK} for {objects}: ownerstamp is not installed, or not ready{comfort}")?;
        }

        let changed = self.results.remove(self.job.done()).unwrap_or(0);
        let mut sums = vec![format!("{changed} {}", self.job.done())];
        sums.extend(self.results.iter().map(|(word, count)| format!("{count} {word}")));
        sums.push(match self.anchors {
            Some(count) => {
                format!("{} {}", counted(count, "Anchor"), if apply { "removed" } else { "to remove" })
            }
            None => format!("{} to go", counted(self.revisions, "old revision")),
        });
        writeln!(out, "{}", sums.join(", "))?;
        if self.waiting > 0 {
            writeln!(
                out,
                "An owner of {} does not exist, and deletes nothing until it has been seen. Delete what is a leftover \
                 already; scan lists it.",
                counted(self.waiting, "object")
            )?;
        }
        if self.never_used > 0 {
            writeln!(
                out,
                "No user was found for {}, and what is never seen in use stays. Delete what is a leftover already; \
                 scan lists it.",
                counted(self.never_used, "object")
            )?;
        }
        if let Some(notice) = self.job.audit_notice() {
            writeln!(out, "{notice}")?;
        }
        if let Some(notice) = self.job.namespace_notice() {
            writeln!(out, "{}", safe(&notice))?;
        }
        if !apply {
            writeln!(out, "This was a preview; --apply makes the changes.")?;
        }
        Ok(ExitCode::from(u8::from(!self.troubles.is_empty())))
    }
}
