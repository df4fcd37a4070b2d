//! A scan's result as JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Report, Totals};
use crate::{
    cli::{
        naming::Identity,
        scan::{Finding, trial::Action},
    },
    inventory::{Gap, Index},
};

impl Report<'_> {
    pub(super) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Whole<'a, F, R> {
            findings: F,
            rules: Vec<R>,
            not_scanned: &'a [Gap],
            scanned: usize,
            totals: Totals,
        }
        #[derive(Serialize)]
        struct Found<'a> {
            check: &'a str,
            #[serde(flatten)]
            object: Identity<'a>,
            team: Option<&'a str>,
            reason: &'a str,
            cure: &'a str,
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

        let identity = |index: Index| Identity::from(&self.graph[index]);
        let findings = self.findings.iter().map(|Finding { check, object, reason, cure, team, .. }| Found {
            check: check.code(),
            object: identity(*object),
            team: team.as_deref(),
            reason,
            cure,
        });
        let rules = self.rules().into_iter().map(|(name, effects)| {
            let effects = effects.into_iter().map(|it| Would {
                would: it.action,
                object: identity(it.object),
                what: &it.what,
            });
            Rule { name, warnings: self.unserved(name), effects: Streamed(effects) }
        });
        let (not_scanned, scanned) = (&*self.gaps, self.graph.nodes.len());
        let whole = Whole {
            findings: Streamed(findings),
            rules: rules.collect(),
            not_scanned,
            scanned,
            totals: self.totals(),
        };
        serde_json::to_writer_pretty(&mut *out, &whole)?;
        writeln!(out)
    }
}

/// A JSON array whose items are made as they are written.
struct Streamed<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
