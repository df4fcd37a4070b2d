//! The default output: a summary for one screen, the findings by check, and the policy that prevents them.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, Write},
};

use console::style;

use super::{
    Check, Confidence, Finding, LIKELY, NONE, NOT_SCANNED, Report,
    summary::{Sum, Summary, ranked},
    units::or_blank,
};
use crate::cli::{
    scan::Fix,
    table::Table,
    terminal::{counted, safe},
};

/// Of one group, without `--all`.
const MOST_ROWS: usize = 8;
const MOST_RANKED: usize = 4;

impl Report<'_> {
    pub(super) fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let summary = self.summary();
        self.write_summary(out, &summary)?;
        let is_listed = |check: Check| {
            check.finds_leftovers() || self.output.all || self.scene.criteria.only.contains(&check)
        };
        for findings in self.findings.chunk_by(|a, b| a.check == b.check).filter(|it| is_listed(it[0].check))
        {
            self.write_check(out, findings)?;
        }
        if let Some(advice) = self.advice.filter(|_| self.findings.iter().any(|it| it.fix == Fix::Adopt)) {
            writeln!(out, "\n{advice}")?;
        }
        self.write_rules(out)?;
        self.write_gaps(out)?;
        let suggestion = self.suggestion();
        if let Some(yaml) = &suggestion.yaml {
            // As a comment, so that it can be pasted along.
            let heading = format!("# {}", suggestion.heading(summary.all.count));
            write!(out, "\n{}\n{yaml}", style(heading).bold())?;
        }
        Ok(())
    }

    fn write_summary(&self, out: &mut impl Write, summary: &Summary) -> io::Result<()> {
        writeln!(out, "{}", style(self.headline(summary)).bold())?;
        if !summary.checks.is_empty() {
            let row = |(check, sum): (Check, Sum)| {
                [
                    check.code().into(),
                    sum.count.to_string(),
                    or_blank(self.age(sum.oldest)),
                    sum.size.to_string(),
                ]
            };
            writeln!(out)?;
            write_table(
                out,
                ["CHECK", "FOUND", "OLDEST", "SIZE"],
                ranked(&summary.checks).into_iter().map(row),
            )?;
            writeln!(out)?;
        }
        if summary.teams.keys().any(|team| *team != NONE) {
            write_ranking(out, "Teams", &summary.teams)?;
        }
        if self.scene.criteria.namespace.is_none() && !summary.namespaces.is_empty() {
            write_ranking(out, "Namespaces", &summary.namespaces)?;
        }
        if summary.unstamped > 0 {
            writeln!(
                out,
                "Unstamped: {}, not counted above; --only unstamped lists them",
                counted(summary.unstamped, "object")
            )?;
        }
        if self.opted_out > 0 {
            writeln!(out, "Passed over: {}, opted out or released", counted(self.opted_out, "object"))?;
        }
        let older_than = self.scene.criteria.thresholds.older_than;
        if older_than.0 > 0 {
            writeln!(out, "Most checks pass over what is younger than {older_than}; see --older-than")?;
        }
        if !self.gaps.is_empty() {
            let line = format!("Not scanned: {}, listed below; there may be more leftovers", self.gaps.len());
            writeln!(out, "{}", style(line).yellow())?;
        }
        Ok(())
    }

    fn write_check(&self, out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
        let check = findings[0].check;
        let heading = format!("{}: {} [{}]", check.title(), findings.len(), check.code());
        writeln!(out, "\n{}", style(heading).bold())?;
        let likely = findings.iter().filter(|it| it.confidence == Confidence::Likely).count();
        if likely > 0 {
            writeln!(out, "{}", style(format!("likely: {LIKELY}")).dim())?;
        }

        let mut by_cure = BTreeMap::<_, Vec<_>>::new();
        for finding in findings {
            by_cure.entry(self.scene.group_cure(finding, None)).or_default().push(finding);
        }
        by_cure
            .values_mut()
            .for_each(|group| group.sort_by_key(|it| Reverse(it.size.map(|it| it.storage_bytes))));
        let row = |it: &Finding| {
            let is_marked = it.confidence == Confidence::Likely && likely < findings.len();
            [
                self.namespace(it.object).into(),
                self.graph[it.object].short(),
                or_blank(self.age(it.since)),
                or_blank(it.size),
                format!("{}{}", if is_marked { "likely: " } else { "" }, it.explanation()),
            ]
        };
        let size = if findings.iter().any(|it| it.size.is_some()) { "SIZE" } else { "" };
        let shown = by_cure.values().flat_map(|group| self.shown(group));
        let table = Table::new(["NAMESPACE", "OBJECT", "AGE", size, "REASON"], shown.map(|it| row(it)));
        writeln!(out, "{}", table.head())?;

        // Those that share a cure come first.
        for (shared, group) in by_cure.iter().rev() {
            for alike in self.shown(group).chunk_by(|a, b| shared.is_some() || a.cure == b.cure) {
                alike.iter().try_for_each(|finding| writeln!(out, "{}", table.row(row(finding))))?;
                if shared.is_none() {
                    writeln!(out, "  cure: {}", style(&alike[0].cure).green())?;
                }
            }
            self.write_rest(out, group)?;
            if let Some(cure) = shared {
                writeln!(out, "  cure, with --apply: {}", style(cure).green())?;
            }
        }
        Ok(())
    }

    fn write_rules(&self, out: &mut impl Write) -> io::Result<()> {
        for rule in self.rules() {
            writeln!(out, "\n{}", style(safe(&rule.heading())).bold())?;
            for warning in &rule.warnings {
                writeln!(out, "  {} {}", style("warning:").yellow(), safe(warning))?;
            }
            if !rule.effects.is_empty() {
                let rows = self.shown(&rule.effects).iter().map(|effect| self.effect_row(effect));
                write_table(out, ["NAMESPACE", "OBJECT", "WOULD", "WHAT"], rows)?;
                self.write_rest(out, &rule.effects)?;
            }
        }
        Ok(())
    }

    fn write_gaps(&self, out: &mut impl Write) -> io::Result<()> {
        if self.gaps.is_empty() {
            return Ok(());
        }
        let heading = format!("Not scanned: {} [{NOT_SCANNED}]", self.gaps.len());
        writeln!(out, "\n{}", style(heading).yellow().bold())?;
        let rows = self.shown(&self.gaps).iter().map(|gap| [gap.what.clone(), gap.cause.clone()]);
        write_table(out, ["WHAT", "CAUSE"], rows)?;
        self.write_rest(out, &self.gaps)
    }

    /// One row more takes no more room than saying that it is left out.
    fn shown<'a, T>(&self, rows: &'a [T]) -> &'a [T] {
        if self.output.all || rows.len() <= MOST_ROWS + 1 { rows } else { &rows[..MOST_ROWS] }
    }

    fn write_rest<T>(&self, out: &mut impl Write, rows: &[T]) -> io::Result<()> {
        match rows.len() - self.shown(rows).len() {
            0 => Ok(()),
            rest => writeln!(out, "{}", style(format!("... and {rest} more; --all shows them")).dim()),
        }
    }
}

fn write_ranking(out: &mut impl Write, title: &str, sums: &BTreeMap<&str, Sum>) -> io::Result<()> {
    let first = ranked(sums).into_iter().take(MOST_RANKED);
    let first = first.map(|(name, sum)| format!("{} {}", safe(name), sum.count));
    let rest = (sums.len() > MOST_RANKED).then(|| format!("and {} more", sums.len() - MOST_RANKED));
    writeln!(out, "{title}: {}", Vec::from_iter(first.chain(rest)).join(", "))
}

fn write_table<const N: usize>(
    out: &mut impl Write,
    titles: [&'static str; N],
    mut rows: impl Iterator<Item = [String; N]> + Clone,
) -> io::Result<()> {
    let table = Table::new(titles, rows.clone());
    writeln!(out, "{}", table.head())?;
    rows.try_for_each(|row| writeln!(out, "{}", table.row(row)))
}
