//! A scan's findings as the names of their objects.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use super::Report;
use crate::cli::terminal::safe;

impl Report<'_> {
    pub(super) fn write_names(&self, out: &mut impl Write) -> io::Result<()> {
        let mut written = HashSet::new();
        for finding in self.findings.iter().filter(|finding| written.insert(finding.object)) {
            // Without its namespace, a name could lead kubectl to a namesake.
            let node = &self.graph[finding.object];
            let namespace = node.namespace.as_ref().filter(|_| self.scene.criteria.namespace.is_none());
            let place = namespace.map(|name| format!("{name}/")).unwrap_or_default();
            writeln!(out, "{place}{}", safe(&node.short()))?;
        }
        Ok(())
    }
}
