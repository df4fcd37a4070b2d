//! A scan's findings as CSV, a row for each.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use super::{Report, units::or_blank};
use crate::cli::terminal::safe;

const COLUMNS: [&str; 13] = [
    "check",
    "confidence",
    "namespace",
    "apiVersion",
    "kind",
    "name",
    "team",
    "since",
    "ageSeconds",
    "storageBytes",
    "loadBalancers",
    "reason",
    "cure",
];

impl Report<'_> {
    pub(super) fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let mut csv = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(out);
        csv.write_record(COLUMNS).map_err(as_written)?;
        for finding in &self.findings {
            let node = &self.graph[finding.object];
            let cells: [&str; COLUMNS.len()] = [
                finding.check.code(),
                &finding.confidence.to_string(),
                node.namespace.as_deref().unwrap_or_default(),
                &node.kind.api_version(),
                &node.kind.kind,
                &node.name,
                finding.team.as_deref().unwrap_or_default(),
                &or_blank(finding.since),
                &or_blank(self.age(finding.since).map(|age| age.0)),
                &or_blank(finding.size.map(|size| size.storage_bytes)),
                &or_blank(finding.size.map(|size| size.load_balancers)),
                &finding.reason,
                &finding.cure,
            ];
            csv.write_record(cells.map(inert)).map_err(as_written)?;
        }
        csv.flush()
    }
}

/// The crate's own conversion would hide a closed pipe.
fn as_written(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// The text as a cell that no spreadsheet takes for a formula.
fn inert(text: &str) -> String {
    let is_formula = |text: &str| {
        let text = text.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    // Where the semicolon separates cells, a spreadsheet splits there in spite of the quotes. An apostrophe
    // in the middle would change the quoting of a cure.
    let part = |(place, part): (usize, &str)| match (is_formula(part), place) {
        (false, _) => part.to_owned(),
        (true, 0) => format!("'{part}"),
        (true, _) => format!("\\{part}"),
    };
    Vec::from_iter(safe(text).split(';').enumerate().map(part)).join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula_and_other_text_is_left_as_it_is() {
        let formulas = ["=1+1", " @a", "-1", "\t=1", "a;\"=1", "＋1"];
        assert_eq!(formulas.map(inert), ["'=1+1", "' @a", "'-1", r"\t=1", r#"a;\"=1"#, "'＋1"]);
        for text in ["", "web-1", "a=b; c", "kubectl delete -n a", "é"] {
            assert_eq!(inert(text), text);
        }
    }
}
