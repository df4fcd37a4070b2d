//! A scan's result as tables, names or JSON.

mod json;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{self, Write},
};

use console::style;
use serde::Serialize;

use super::{
    ANY, DENIED, Finding, Format, NOT_SCANNED, Scan, Scene,
    trial::{Action, Effect},
};
use crate::{
    cli::{
        spelling,
        table::Table,
        terminal::{counted, safe, tell},
    },
    inventory::{Gap, Graph, Index},
};

const NONE: &str = "(none)";

pub(super) struct Report<'a> {
    pub options: &'a Scan,
    pub scene: &'a Scene<'a>,
    pub graph: Graph,
    pub findings: Vec<Finding>,
    pub effects: Vec<Effect>,
    pub opted_out: usize,
    pub gaps: Vec<Gap>,
    pub advice: Option<&'static str>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals {
    checks: BTreeMap<String, usize>,
    namespaces: BTreeMap<String, usize>,
    teams: BTreeMap<String, usize>,
    opted_out: usize,
}

impl Report<'_> {
    /// Whether it holds what a value of `--fail-on` names.
    pub fn has(&self, what: &str) -> bool {
        match what {
            ANY => !self.findings.is_empty() || self.has(DENIED),
            DENIED => self.effects.iter().any(|effect| effect.action == Action::Deny),
            NOT_SCANNED => !self.gaps.is_empty(),
            check => self.findings.iter().any(|finding| finding.check.code() == check),
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        match self.options.output {
            Some(Format::Json) => self.write_json(out)?,
            Some(Format::Name) => self.write_names(out)?,
            None => {
                self.write_findings(out)?;
                self.write_rules(out)?;
                self.write_gaps(out)?;
                self.write_totals(out)?;
            }
        }
        out.flush()
    }

    fn namespace(&self, object: Index) -> &str {
        self.graph[object].namespace.as_deref().unwrap_or(NONE)
    }

    fn totals(&self) -> Totals {
        let mut totals = Totals { opted_out: self.opted_out, ..Totals::default() };
        for finding in &self.findings {
            *totals.checks.entry(finding.check.code().into()).or_default() += 1;
            *totals.namespaces.entry(self.namespace(finding.object).into()).or_default() += 1;
            *totals.teams.entry(finding.team.as_deref().unwrap_or(NONE).into()).or_default() += 1;
        }
        totals
    }

    /// With `--policy`, each rule's effects in the policy's order, and then those of no rule.
    fn rules(&self) -> Vec<(Option<&str>, Vec<&Effect>)> {
        let mut by_rule = HashMap::<_, Vec<_>>::new();
        self.effects
            .iter()
            .for_each(|effect| by_rule.entry(effect.rule.as_deref()).or_default().push(effect));
        let rules = self.scene.installation.policy.rules.iter().map(|rule| Some(rule.name())).chain([None]);
        let rules = rules.filter(|_| self.options.policy.is_some());
        rules.map(|rule| (rule, by_rule.remove(&rule).unwrap_or_default())).collect()
    }

    /// A warning for each kind that this rule matches and the cluster does not serve.
    fn unserved(&self, rule: Option<&str>) -> Vec<String> {
        let Scene { survey, installation, .. } = self.scene;
        let rule = installation.policy.rules.iter().filter(|it| Some(it.name()) == rule);
        let unknown = rule.flat_map(|rule| spelling::unknown_kinds(rule, &survey.catalog));
        let warning = |name| {
            let nearest = spelling::nearest(name, &survey.catalog)
                .map(|(kind, _)| format!("; the nearest is {} ({})", kind.kind, kind.resource_name()));
            format!("the cluster serves no kind {name}{}", nearest.unwrap_or_default())
        };
        unknown.filter(|name| !survey.stale.iter().any(|it| name.group() == Some(it))).map(warning).collect()
    }

    fn write_findings(&self, out: &mut impl Write) -> io::Result<()> {
        for findings in self.findings.chunk_by(|a, b| a.check == b.check) {
            let check = findings[0].check;
            let heading = format!("{}: {} [{}]", check.title(), findings.len(), check.code());
            let row = |it: &Finding| {
                [self.namespace(it.object).into(), self.graph[it.object].short(), it.reason.clone()]
            };
            let table = Table::new(["NAMESPACE", "OBJECT", "REASON"], findings.iter().map(row));
            writeln!(out, "{}\n{}", style(heading).bold(), table.head())?;
            for alike in findings.chunk_by(|a, b| a.cure == b.cure) {
                alike.iter().try_for_each(|finding| writeln!(out, "{}", table.row(row(finding))))?;
                writeln!(out, "  cure: {}", style(&alike[0].cure).green())?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_rules(&self, out: &mut impl Write) -> io::Result<()> {
        for (rule, effects) in self.rules() {
            let name = rule.map_or("Outside the rules".into(), |name| format!("Rule {name}"));
            let objects = effects.iter().map(|effect| effect.object).collect::<HashSet<_>>().len();
            writeln!(out, "{}", style(format!("{name}: {}", counted(objects, "object"))).bold())?;
            for warning in self.unserved(rule) {
                writeln!(out, "  {} {}", style("warning:").yellow(), safe(&warning))?;
            }
            let row = |it: &Effect| {
                let action = format!("{:?}", it.action).to_lowercase();
                [self.namespace(it.object).into(), self.graph[it.object].short(), action, it.what.to_string()]
            };
            if !effects.is_empty() {
                let table =
                    Table::new(["NAMESPACE", "OBJECT", "WOULD", "WHAT"], effects.iter().copied().map(row));
                writeln!(out, "{}", table.head())?;
                effects.iter().try_for_each(|effect| writeln!(out, "{}", table.row(row(effect))))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_gaps(&self, out: &mut impl Write) -> io::Result<()> {
        if self.gaps.is_empty() {
            return Ok(());
        }
        writeln!(
            out,
            "{}",
            style(format!("Not scanned: {} [{NOT_SCANNED}]", self.gaps.len())).yellow().bold()
        )?;
        write_table(out, ["WHAT", "CAUSE"], self.gaps.iter().map(|gap| [gap.what.clone(), gap.cause.clone()]))
    }

    fn write_totals(&self, out: &mut impl Write) -> io::Result<()> {
        if self.findings.iter().any(|finding| finding.cure.contains(" adopt --apply ")) {
            self.advice.iter().try_for_each(|advice| writeln!(out, "{advice}\n"))?;
        }
        let Totals { namespaces, teams, .. } = self.totals();
        for (title, totals) in
            [("NAMESPACE", namespaces), ("TEAM", teams)].iter().filter(|it| !it.1.is_empty())
        {
            write_table(
                out,
                [title, "FINDINGS"],
                totals.iter().map(|(name, sum)| [name.clone(), sum.to_string()]),
            )?;
        }
        let (findings, objects) = (self.findings.len(), self.graph.nodes.len());
        write!(out, "{} in {}", counted(findings, "finding"), counted(objects, "object"))?;
        if self.opted_out > 0 {
            write!(out, "; {} passed over as opted out or released", self.opted_out)?;
        }
        writeln!(out)
    }

    fn write_names(&self, out: &mut impl Write) -> io::Result<()> {
        self.gaps.iter().for_each(|gap| tell(format_args!("not scanned: {}: {}", gap.what, gap.cause)));
        let mut written = HashSet::new();
        for finding in self.findings.iter().filter(|finding| written.insert(finding.object)) {
            // Without its namespace, a name could lead kubectl to a namesake.
            let node = &self.graph[finding.object];
            let namespace = node.namespace.as_ref().filter(|_| self.options.namespace.is_none());
            writeln!(
                out,
                "{}{}",
                namespace.map(|name| format!("{name}/")).unwrap_or_default(),
                safe(&node.short())
            )?;
        }
        Ok(())
    }
}

fn write_table(
    out: &mut impl Write,
    titles: [&'static str; 2],
    mut rows: impl Iterator<Item = [String; 2]> + Clone,
) -> io::Result<()> {
    let table = Table::new(titles, rows.clone());
    writeln!(out, "{}", table.head())?;
    rows.try_for_each(|row| writeln!(out, "{}", table.row(row)))?;
    writeln!(out)
}
