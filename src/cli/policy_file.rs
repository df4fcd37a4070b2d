//! `--policy`.

use std::{fs::File, io::Read, path::Path};

use anyhow::Context;

use super::terminal;
use crate::policy::Policy;

/// Just past the largest policy, so that an endless file gets the policy's own refusal.
const MOST_BYTES: u64 = Policy::MAX_BYTES as u64 + 1;

pub fn read(path: &Path) -> anyhow::Result<Policy> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)).context(name.clone())?;
    if bytes.trim_ascii().is_empty() {
        terminal::tell(format_args!("warning: {name} is empty, so the default policy applies"));
    }
    let policy = Policy::parse(&name, &bytes)?;
    warn(&policy);
    Ok(policy)
}

pub fn warn(policy: &Policy) {
    policy.warnings.iter().for_each(|warning| terminal::tell(format_args!("warning: {warning}")));
}
