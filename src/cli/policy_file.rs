//! `--policy`.

use std::{fs::File, io::Read, path::Path};

use anyhow::Context;

use crate::policy::Policy;

/// Past the largest policy, so that an endless file gets the policy's own refusal.
const MOST_BYTES: u64 = 16 << 20;

pub fn read(path: &Path) -> anyhow::Result<Policy> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)).context(name.clone())?;
    Ok(Policy::parse(&name, &bytes)?)
}
