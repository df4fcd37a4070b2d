//! The tree, as text or JSON.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use console::style;
use serde::Serialize;

use super::{collected::Collected, expiry::Expires, owners::Ties};
use crate::{
    cli::{
        naming::Identity,
        terminal::{counted, safe},
    },
    inventory::{Fate, Gap, Index, Link},
    values::Delay,
};

const MOST_USERS: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Drawing<'a> {
    object: Row<'a>,
    exists: bool,
    #[serde(flatten)]
    about: About,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<Expires>,
    /// A Job's, if it is ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_seconds_after_finished: Option<u32>,
    goes_with: Vec<Row<'a>>,
    dependents: Vec<Row<'a>>,
    not_read: Vec<Gap>,
}

/// What is known of the object itself, and is not in the graph.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    pub created_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collected: Option<Collected>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub why_untied: Vec<String>,
    /// Each as `KIND/NAME`. `None` for an object that has no notion of use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_by: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Row<'a> {
    title: String,
    #[serde(flatten)]
    identity: Option<Identity<'a>>,
    depth: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    fate: Option<Fate>,
    notes: Vec<String>,
}

impl<'a> Drawing<'a> {
    pub fn new(ties: &Ties<'a>, root: Index, about: About, links: Vec<Link>, not_read: Vec<Gap>) -> Self {
        let graph = ties.graph;
        let row = |index: Option<Index>, title, depth, fate, notes: Vec<String>| Row {
            title,
            identity: index.map(|index| Identity::from(&graph[index])),
            depth,
            fate,
            notes: index.and_then(|index| ties.terms(index)).into_iter().chain(notes).collect(),
        };
        let mut path = vec![root];
        let dependent = |Link { index, depth, fate, why }| {
            path.truncate(depth);
            let node = &graph[index];
            let reference =
                path.last().and_then(|owner| node.references.iter().find(|it| *it.uid == *graph[*owner].uid));
            path.push(index);
            let notes = reference.map(|it| ties.how(index, it)).into_iter().chain(why).collect();
            row(Some(index), node.id().to_string(), depth, Some(fate), notes)
        };
        Self {
            object: row(Some(root), graph[root].id().to_string(), 0, None, Vec::new()),
            exists: !graph[root].is_absent(),
            about,
            expires: ties.expires(root),
            ttl_seconds_after_finished: graph[root].our_ttl(),
            goes_with: ties
                .owners(root)
                .into_iter()
                .map(|it| row(it.index, it.name, it.depth, None, it.notes))
                .collect(),
            dependents: links.into_iter().map(dependent).collect(),
            not_read,
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}", style(self.object.text()).bold())?;
        if self.exists {
            writeln!(
                out,
                "Created by: {}",
                safe(self.about.created_by.as_deref().unwrap_or("not recorded"))
            )?;
            if let Some(users) = &self.about.used_by {
                writeln!(out, "Used by: {}", safe(&first_of(users)))?;
            }
            let ttl = self.ttl_seconds_after_finished.map(|seconds| {
                format!(
                    "{} after it has finished, by the ttlSecondsAfterFinished that ownerstamp set",
                    Delay(seconds)
                )
            });
            let times = Vec::from_iter(self.expires.iter().map(Expires::text).chain(ttl));
            times.iter().try_for_each(|time| writeln!(out, "Expires: {}", safe(time)))?;
            let heading = match (self.goes_with.is_empty(), times.is_empty()) {
                (false, _) => "It goes with:",
                (true, false) => "It has no owner, and goes when it expires",
                (true, true) => "It goes with nothing",
            };
            writeln!(out, "\n{heading}")?;
            branches(out, &self.goes_with)?;
            self.about.why_untied.iter().try_for_each(|why| writeln!(out, "  {}", safe(why)))?;
        } else if let Some(Collected { time, message }) = &self.about.collected {
            writeln!(out, "The garbage collector deleted it at {}:\n{}", safe(time), safe(message))?;
        } else {
            writeln!(out, "It does not exist, but Anchors name it.")?;
        }

        let going = self.dependents.iter().filter(|row| row.fate == Some(Fate::Goes)).count();
        let colon = if self.dependents.is_empty() { "" } else { ":" };
        let fate = if self.exists { "would go with it" } else { "about to go" };
        writeln!(out, "\n{} {fate}{colon}", counted(going, "object"))?;
        branches(out, &self.dependents)?;

        if !self.not_read.is_empty() {
            writeln!(out, "\n{}", style("More may go, as these could not be read:").yellow())?;
        }
        // A tenant may not list dozens of kinds.
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        self.not_read.iter().for_each(|gap| by_cause.entry(&gap.cause).or_default().push(&*gap.what));
        by_cause.iter().try_for_each(|(cause, all)| writeln!(out, "  {}: {}", all.join(", "), safe(cause)))
    }
}

impl Row<'_> {
    fn text(&self) -> String {
        let stays = if self.fate == Some(Fate::Stays) {
            style("  STAYS").yellow().to_string()
        } else {
            String::new()
        };
        let notes =
            if self.notes.is_empty() { String::new() } else { format!("  ({})", self.notes.join("; ")) };
        format!("{}{stays}{}", safe(&self.title), style(safe(&notes)).dim())
    }
}

/// Workloads come first, and their pods may be hundreds.
fn first_of(users: &[String]) -> String {
    match users.split_at_checked(MOST_USERS) {
        _ if users.is_empty() => "no workload".into(),
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => users.join(", "),
    }
}

fn branches(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    // Read backwards, a row is its parent's last unless one of its depth has come since a shallower one.
    let (mut is_last, mut seen) = (Vec::new(), Vec::new());
    for row in rows.iter().rev() {
        seen.resize(row.depth + 1, false);
        is_last.push(!std::mem::replace(&mut seen[row.depth], true));
    }
    let mut trunk = Vec::new();
    for (row, is_last) in rows.iter().zip(is_last.into_iter().rev()) {
        trunk.truncate(row.depth - 1);
        writeln!(out, "{}{}{}", trunk.concat(), if is_last { "└─ " } else { "├─ " }, row.text())?;
        trunk.push(if is_last { "   " } else { "│  " });
    }
    Ok(())
}
