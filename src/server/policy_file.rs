//! Loads the policy and reloads it when its file changes. A bad file leaves the last good policy in force.

use std::{path::PathBuf, sync::Arc};

use anyhow::ensure;
use tokio::sync::watch;
use tracing::{error, info, warn};

use crate::{
    files::{Files, without_bom},
    metrics::Metrics,
    policy::Policy,
    tasks,
};

pub async fn follow(
    path: Option<PathBuf>,
    metrics: Arc<Metrics>,
) -> anyhow::Result<watch::Receiver<Arc<Policy>>> {
    metrics.policy_loaded();
    let Some(path) = path else {
        return Ok(watch::channel(Arc::default()).1);
    };
    let name = path.display().to_string();
    let mut file = Files::open(vec![path]).await;
    let text = &file.contents()?[0];
    if is_blank(text) {
        warn!(file = name, "the policy file is empty, so the default policy is enforced");
    }
    let (policy, receiver) = watch::channel(Arc::new(load(&name, text)?));
    tasks::spawn("policy reload", async move {
        loop {
            file.changed().await;
            let reloaded = file.contents().and_then(|contents| reload(&name, &contents[0]));
            let valid = reloaded.is_ok();
            match reloaded {
                Ok(new) => {
                    policy.send_replace(Arc::new(new));
                    info!(file = name, "policy reloaded");
                }
                Err(cause) => error!(%cause, "bad policy; the last good one stays in force"),
            }
            metrics.policy_reloaded(valid);
        }
    });
    Ok(receiver)
}

/// An emptied file is more often a failed write than a wish to leave audit mode and drop every rule.
pub fn reload(name: &str, text: &[u8]) -> anyhow::Result<Policy> {
    ensure!(!is_blank(text), "{name}: the file is empty; write {{}} to ask for the default policy");
    load(name, text)
}

fn load(name: &str, text: &[u8]) -> anyhow::Result<Policy> {
    let policy = Policy::parse(name, text)?;
    policy.warnings.iter().for_each(|cause| warn!(cause, "the policy may not do what was meant"));
    Ok(policy)
}

fn is_blank(text: &[u8]) -> bool {
    without_bom(text).split(|byte| *byte == b'\n').all(|line| {
        let before_comment = line.split(|byte| *byte == b'#').next().unwrap_or_default();
        matches!(before_comment.trim_ascii(), b"" | b"---" | b"...")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_only_comments_and_markers_is_not_reloaded() {
        for text in ["", " \r\n", "\u{feff}# our policy\n--- # first\n"] {
            assert!(reload("policy.yaml", text.as_bytes()).is_err(), "{text:?}");
        }
        for text in ["{}", "# our policy\nmode: audit # for now\n"] {
            assert!(reload("policy.yaml", text.as_bytes()).is_ok(), "{text:?}");
        }
    }
}
