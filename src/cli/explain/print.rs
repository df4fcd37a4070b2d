//! The report, or the stamped objects.

use std::io::{self, Write};

use console::style;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::{Format, outcome::Outcome};
use crate::{
    cli::terminal::{counted, safe, tell},
    decide::{Level, Note},
    manifests::is_a_plain_string,
    names,
};

const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [";
const ITEM_INDENT: &str = "\n    ";

impl Format {
    pub(super) fn write(self, object: &Value) -> anyhow::Result<String> {
        Ok(match self {
            Self::Yaml => {
                // kubectl cannot read a block scalar that starts with a tab.
                let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
                serde_saphyr::to_string_with_options(&ForKubectl(object), options)?
            }
            Self::Json => serde_json::to_string_pretty(object)?.replace('\n', ITEM_INDENT),
        })
    }
}

/// Puts quotes around each string that kubectl would take for something else.
struct ForKubectl<T>(T);

impl Serialize for ForKubectl<&Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if !is_a_plain_string(text) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForKubectl)),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(key, it)| (key, ForKubectl(it)))),
            other => other.serialize(serializer),
        }
    }
}

pub(super) fn outcomes(out: &mut impl Write, outcomes: &[Outcome], format: Option<Format>) -> io::Result<()> {
    match format {
        Some(format) => objects(out, outcomes, format)?,
        None => report(out, outcomes)?,
    }
    out.flush()
}

fn report(out: &mut impl Write, outcomes: &[Outcome]) -> io::Result<()> {
    for Outcome { title, decision, caveats, users, .. } in outcomes {
        writeln!(out, "{}", style(safe(title)).bold())?;
        let shown = |note: &&Note| !decision.is_denied() || note.level >= Level::Warn;
        for note in decision.notes.iter().filter(shown) {
            let word = match note.level {
                Level::Deny => style("denied ").red(),
                Level::Warn => style("warning").yellow(),
                Level::Change => style("stamp  ").green(),
                Level::Skip => style("left   ").dim(),
            };
            writeln!(out, "  {word}  {}", safe(&note.to_string()))?;
        }
        if !users.is_empty() && !decision.is_denied() {
            writeln!(out, "  {}  {}", style("used by").green(), safe(&users.join(", ")))?;
        }
        for caveat in caveats.iter().filter(|_| !decision.is_denied()) {
            writeln!(out, "  {}  {}", style("but    ").yellow(), safe(caveat))?;
        }
        for (key, value) in decision.edits.labels.iter().filter(|_| !decision.is_denied()) {
            let change = value.as_ref().map_or(format!("{key}-"), |value| format!("{key}={value}"));
            writeln!(out, "  {}  {}", style("label  ").green(), safe(&change))?;
        }
        if decision.notes.is_empty() {
            writeln!(out, "  {}  nothing to stamp [{}]", style("left   ").dim(), decision.reason().code())?;
        }
        writeln!(out)?;
    }
    let count = |word| outcomes.iter().filter(|outcome| outcome.decision.outcome() == word).count();
    let counts = ["stamped", "unchanged", "warned", "denied"].map(|word| format!("{} {word}", count(word)));
    writeln!(out, "{}: {}", counted(outcomes.len(), "object"), counts.join(", "))
}

fn objects(out: &mut impl Write, outcomes: &[Outcome], format: Format) -> io::Result<()> {
    for Outcome { title, decision, caveats, .. } in outcomes {
        caveats.iter().for_each(|caveat| tell(format_args!("{title}: note: {caveat}")));
        for (level, word) in [(Level::Deny, "denied"), (Level::Warn, "warning")] {
            decision.at(level).for_each(|note| tell(format_args!("{title}: {word}: {note}")));
        }
    }
    let tied = outcomes.iter().filter(|it| it.stamped.is_some() && it.decision.tie.is_some()).count();
    if tied > 0 {
        tell(format_args!(
            "the owner reference is left out of {}, as only a cluster knows its UID; {} names the owner",
            counted(tied, "object"),
            names::STAMPED
        ));
    }
    let (start, first, between, end) = match format {
        Format::Yaml => ("", "", "---\n", ""),
        Format::Json => (LIST_START, ITEM_INDENT, ",\n    ", "\n  ]\n}\n"),
    };
    write!(out, "{start}")?;
    for (index, object) in outcomes.iter().filter_map(|outcome| outcome.stamped.as_ref()).enumerate() {
        write!(out, "{}{object}", if index == 0 { first } else { between })?;
    }
    write!(out, "{end}")
}
