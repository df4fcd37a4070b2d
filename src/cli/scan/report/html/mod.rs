//! A scan's result as one page that loads nothing. It is complete without its script, which sorts and filters.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::digest::{SHA256, digest};

use super::{
    Finding, LIKELY, Report,
    summary::{Sum, Summary, ranked},
    team,
    units::or_blank,
};
use crate::cli::terminal::{counted, safe};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A browser takes seconds to lay out 10,000 rows, so the script shows this many more at a time.
const PAGE_ROWS: usize = 100;
const MOST_BARS: usize = 10;

/// For an element's content, or an attribute in quotes.
fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&safe(text)).into_owned()
}

impl Report<'_> {
    pub(super) fn write_html(&self, out: &mut impl Write) -> io::Result<()> {
        let summary = self.summary();
        let scope =
            self.scene.criteria.namespace.map_or("the cluster".into(), |name| format!("namespace {name}"));
        let title = escaped(&format!("Leftovers in {scope}"));
        let script_hash = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'">
<title>{title}</title>
<style>{STYLE}</style>
<noscript><style>#findings tr[hidden] {{ display: revert }} #filters, #more {{ display: none }}</style></noscript>
<h1>{title}</h1>
<p class="aside">{} · {:.0} · ownerstamp {}</p>
"#,
            escaped(without_credentials(&self.scene.survey.remote.server)),
            self.now,
            env!("CARGO_PKG_VERSION"),
        )?;
        self.write_figures(out, &summary)?;
        if summary.all.count > 0 {
            writeln!(out, r#"<div class="charts">"#)?;
            let checks = summary.checks.iter().map(|(check, sum)| (check.code(), *sum)).collect();
            self.write_chart(out, "check", &checks, usize::MAX)?;
            self.write_chart(out, "team", &summary.teams, MOST_BARS)?;
            if self.scene.criteria.namespace.is_none() {
                self.write_chart(out, "namespace", &summary.namespaces, MOST_BARS)?;
            }
            writeln!(out, "</div>")?;
            self.write_leftovers(out, &summary)?;
        }
        for rule in self.rules() {
            writeln!(out, "<h2>{}</h2>", escaped(&rule.heading()))?;
            rule.warnings
                .iter()
                .try_for_each(|it| writeln!(out, r#"<p class="warning">{}</p>"#, escaped(it)))?;
            write_plain_table(out, rule.effects.iter().map(|effect| self.effect_row(effect)))?;
        }
        if !self.gaps.is_empty() {
            writeln!(out, r#"<h2 id="not-scanned">Not scanned</h2>"#)?;
            write_plain_table(out, self.gaps.iter().map(|gap| [gap.what.clone(), gap.cause.clone()]))?;
        }
        let suggestion = self.suggestion();
        if let Some(yaml) = &suggestion.yaml {
            let (heading, yaml) = (suggestion.heading(summary.all.count), html_escape::encode_text(yaml));
            writeln!(out, "<h2>Prevention</h2>\n<p>{heading}.</p>\n<pre>{yaml}</pre>")?;
        }
        if summary.all.count > 0 {
            writeln!(out, r#"<script type="module">{SCRIPT}</script>"#)?;
        }
        writeln!(out, "</html>")
    }

    fn write_figures(&self, out: &mut impl Write, summary: &Summary) -> io::Result<()> {
        writeln!(out, r#"<p class="headline">{}</p>"#, self.headline(summary))?;
        let notes = [
            (summary.unstamped, "unstamped, and not counted"),
            (self.opted_out, "passed over as opted out or released"),
        ];
        for (count, note) in notes.into_iter().filter(|(count, _)| *count > 0) {
            writeln!(out, r#"<p class="aside">{} {note}</p>"#, counted(count, "object"))?;
        }
        if !self.gaps.is_empty() {
            let link = r##"<a href="#not-scanned">was not scanned</a>"##;
            writeln!(out, r#"<p class="warning">Part of it {link}, so there may be more leftovers.</p>"#)?;
        }
        Ok(())
    }

    /// Each bar sets the filter of this name.
    fn write_chart(
        &self,
        out: &mut impl Write,
        by: &str,
        sums: &BTreeMap<&str, Sum>,
        most: usize,
    ) -> io::Result<()> {
        writeln!(out, r#"<section class="chart"><h2>By {by}</h2>"#)?;
        let longest = sums.values().map(|sum| sum.count).max().unwrap_or(1);
        for (name, sum) in ranked(sums).into_iter().take(most) {
            let oldest = self.age(sum.oldest).map(|age| format!("oldest&nbsp;{age}"));
            let details = [Some(sum.size.to_string()).filter(|size| !size.is_empty()), oldest];
            writeln!(
                out,
                r#"<button name="{by}" value="{name}"><span>{name}</span><small>{}</small><b>{}</b><i style="width:{:.1}%"></i></button>"#,
                Vec::from_iter(details.into_iter().flatten()).join(", "),
                sum.count,
                100.0 * sum.count as f64 / longest as f64,
                name = escaped(name),
            )?;
        }
        if sums.len() > most {
            writeln!(out, r#"<p class="aside">and {} more</p>"#, sums.len() - most)?;
        }
        writeln!(out, "</section>")
    }

    fn write_leftovers(&self, out: &mut impl Write, summary: &Summary) -> io::Result<()> {
        writeln!(out, r#"<h2>Findings</h2><p class="aside">Likely: {LIKELY}.</p>"#)?;
        writeln!(out, r#"<div id="filters"><input type="search" placeholder="Search" aria-label="Search">"#)?;
        write_filter(out, "check", summary.checks.keys().map(|check| check.code()))?;
        write_filter(out, "team", summary.teams.keys().copied())?;
        write_filter(out, "namespace", summary.namespaces.keys().copied())?;
        write!(out, r#"<output></output></div><table id="findings" data-page="{PAGE_ROWS}"><thead><tr>"#)?;
        for title in ["Check", "Namespace", "Team", "Age", "Size", "Confidence", "Object"] {
            write!(out, "<th><button>{title}</button>")?;
        }
        writeln!(out, "<tbody>")?;
        for (place, finding) in self.leftovers().enumerate() {
            self.write_row(out, finding, place >= PAGE_ROWS)?;
        }
        writeln!(out, r#"</table><button id="more" hidden>Show more</button>"#)
    }

    fn write_row(&self, out: &mut impl Write, finding: &Finding, is_hidden: bool) -> io::Result<()> {
        let (age, size) = (self.age(finding.since), finding.size.unwrap_or_default());
        writeln!(
            out,
            r#"<tr{}><td title="{}">{}<td>{}<td>{}<td data-number="{}">{}<td data-number="{}">{size}<td>{}<td><b>{}</b> <span>{}</span> <code>{}</code>"#,
            if is_hidden { " hidden" } else { "" },
            escaped(finding.check.title()),
            finding.check.code(),
            escaped(self.namespace(finding.object)),
            escaped(team(finding)),
            age.map_or(0, |age| age.0),
            or_blank(age),
            // Load balancers sort after volumes, and before what has no size.
            size.storage_bytes.saturating_add(size.load_balancers.into()),
            finding.confidence,
            escaped(&self.graph[finding.object].short()),
            escaped(&finding.explanation()),
            escaped(&finding.cure),
        )
    }
}

fn write_filter<'a>(
    out: &mut impl Write,
    by: &str,
    mut names: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    write!(out, r#"<select name="{by}" aria-label="{by}"><option value="">Every {by}"#)?;
    names.try_for_each(|name| write!(out, "<option>{}", escaped(name)))?;
    writeln!(out, "</select>")
}

fn write_plain_table<const N: usize>(
    out: &mut impl Write,
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    writeln!(out, "<table>")?;
    for row in rows {
        writeln!(out, "<tr><td>{}", row.map(|cell| escaped(&cell)).join("<td>"))?;
    }
    writeln!(out, "</table>")
}

/// The page gets passed on, and a kubeconfig's URL may hold a password.
fn without_credentials(url: &str) -> &str {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    address.rsplit('@').next().unwrap_or(address)
}
