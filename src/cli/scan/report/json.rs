//! A scan's result as JSON.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{
    Action, Confidence, Finding, Report, Size,
    summary::{Sum, Summary},
    team,
};
use crate::{cli::naming::Identity, inventory::Gap};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<'a, F, R> {
    findings: F,
    rules: Vec<R>,
    not_scanned: &'a [Gap],
    scanned: usize,
    totals: Totals<'a>,
    leftovers: Leftovers<'a>,
    suggested_policy: Option<String>,
    preventable: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Found<'a> {
    check: &'a str,
    #[serde(flatten)]
    object: Identity<'a>,
    team: Option<&'a str>,
    reason: &'a str,
    cure: &'a str,
    confidence: Confidence,
    since: Option<Timestamp>,
    age_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<Size>,
    cleanable: bool,
}

#[derive(Serialize)]
struct Rule<'a, E> {
    name: Option<&'a str>,
    warnings: Vec<String>,
    effects: E,
}

#[derive(Serialize)]
struct Would<'a> {
    would: Action,
    #[serde(flatten)]
    object: Identity<'a>,
    what: &'a str,
}

/// Of all findings, `unstamped` too.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals<'a> {
    checks: BTreeMap<&'a str, usize>,
    namespaces: BTreeMap<&'a str, usize>,
    teams: BTreeMap<&'a str, usize>,
    opted_out: usize,
}

#[derive(Serialize)]
struct Leftovers<'a> {
    #[serde(flatten)]
    all: Sum,
    checks: BTreeMap<&'a str, Sum>,
    namespaces: BTreeMap<&'a str, Sum>,
    teams: BTreeMap<&'a str, Sum>,
}

impl Report<'_> {
    pub(super) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let rules = self.rules().into_iter().map(|rule| {
            let effects = rule.effects.into_iter().map(|it| Would {
                would: it.action,
                object: Identity::from(&self.graph[it.object]),
                what: &it.what,
            });
            Rule { name: rule.name, warnings: rule.warnings, effects: Streamed(effects) }
        });
        let Summary { all, checks, teams, namespaces, .. } = self.summary();
        let checks = checks.into_iter().map(|(check, sum)| (check.code(), sum)).collect();
        let suggestion = self.suggestion();
        let whole = Whole {
            findings: Streamed(self.findings.iter().map(|finding| self.found(finding))),
            rules: rules.collect(),
            not_scanned: &self.gaps,
            scanned: self.graph.nodes.len(),
            totals: self.totals(),
            leftovers: Leftovers { all, checks, namespaces, teams },
            suggested_policy: suggestion.yaml,
            preventable: suggestion.preventable,
        };
        serde_json::to_writer_pretty(&mut *out, &whole)?;
        writeln!(out)
    }

    fn found<'a>(&'a self, finding: &'a Finding) -> Found<'a> {
        Found {
            check: finding.check.code(),
            object: Identity::from(&self.graph[finding.object]),
            team: finding.team.as_deref(),
            reason: &finding.reason,
            cure: &finding.cure,
            confidence: finding.confidence,
            since: finding.since,
            age_seconds: self.age(finding.since).map(|age| age.0),
            size: finding.size,
            cleanable: finding.is_cleanable(),
        }
    }

    fn totals(&self) -> Totals<'_> {
        let mut totals = Totals { opted_out: self.opted_out, ..Totals::default() };
        for finding in &self.findings {
            *totals.checks.entry(finding.check.code()).or_default() += 1;
            *totals.namespaces.entry(self.namespace(finding.object)).or_default() += 1;
            *totals.teams.entry(team(finding)).or_default() += 1;
        }
        totals
    }
}

/// A JSON array whose items are made as they are written.
struct Streamed<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
