//! A scan's result, in each format.

mod csv;
mod html;
mod json;
mod names;
mod rules;
mod suggestion;
mod summary;
mod text;
mod units;

use std::io::{self, Write};

use jiff::Timestamp;

use super::{
    ANY, Check, Confidence, DENIED, Finding, NOT_SCANNED, Scene, Size, Spared,
    output::{Format, Output},
    trial::{Action, Effect},
};
use crate::{
    cli::terminal::{counted, tell},
    inventory::{Gap, Graph, Index},
};
use summary::Summary;
pub use units::Age;

const NONE: &str = "(none)";
pub const LIKELY: &str = "something outside the cluster's API could still depend on such an object";

pub(super) struct Report<'a> {
    pub output: &'a Output,
    pub scene: &'a Scene<'a>,
    pub graph: Graph,
    pub findings: Vec<Finding>,
    pub effects: Vec<Effect>,
    pub opted_out: usize,
    pub gaps: Vec<Gap>,
    pub advice: Option<&'static str>,
    pub now: Timestamp,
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
        if matches!(self.output.format, Some(Format::Csv | Format::Name)) {
            self.gaps.iter().for_each(|gap| tell(format_args!("not scanned: {}: {}", gap.what, gap.cause)));
        }
        match self.output.format {
            None => self.write_text(out)?,
            Some(Format::Json) => self.write_json(out)?,
            Some(Format::Csv) => self.write_csv(out)?,
            Some(Format::Html) => self.write_html(out)?,
            Some(Format::Name) => self.write_names(out)?,
        }
        out.flush()
    }

    fn leftovers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.check.finds_leftovers())
    }

    fn headline(&self, summary: &Summary) -> String {
        let (leftovers, objects) =
            (counted(summary.all.count, "leftover"), counted(self.graph.nodes.len(), "object"));
        let size = summary.all.size;
        format!("{leftovers} in {objects}{}{size}", if size == Size::default() { "" } else { ": " })
    }

    fn namespace(&self, object: Index) -> &str {
        self.graph[object].namespace.as_deref().unwrap_or(NONE)
    }

    fn age(&self, since: Option<Timestamp>) -> Option<Age> {
        since.map(|since| Age::between(since, self.now))
    }
}

fn team(finding: &Finding) -> &str {
    finding.team.as_deref().filter(|team| !team.is_empty()).unwrap_or(NONE)
}

impl Finding {
    /// Its reason, with any caution about its cure.
    fn explanation(&self) -> String {
        match self.spared {
            Some(why) => format!("{}; clean skips it, as {why}", self.reason),
            None => self.reason.clone(),
        }
    }
}
