//! The file that holds the manifests, as a stream of JSON objects.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::{Job, Outcome, Report, Target, manifest};
use crate::inventory::{Failure, Node, Survey};

impl Job<'_> {
    /// Returns the targets whose manifests are safely on disk. Only those may be deleted.
    pub(super) async fn back_up<'a>(
        &self,
        targets: Vec<Target<'a>>,
        report: &mut Report<'_>,
    ) -> anyhow::Result<Vec<Target<'a>>> {
        let (mut wanted, mut saved): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|it| manifest::is_saved(&it.node.kind));
        if wanted.is_empty() {
            return Ok(saved);
        }
        wanted.sort_by_key(|target| manifest::is_restored_last(&target.node.kind));
        let path = self.options.backup.clone().unwrap_or_else(default_path);
        let unwritten = || format!("nothing was deleted, as the backup {} cannot be written", path.display());
        let mut backup = Backup::create(&path).with_context(unwritten)?;

        self.survey.begin("saving", wanted.len());
        let fetch = async |target: Target<'a>| (target, self.manifest(target.node).await);
        let mut manifests = stream::iter(wanted).map(fetch).buffered(Survey::PARALLEL);
        while let Some((target, manifest)) = manifests.next().await {
            match manifest {
                Ok(manifest) => {
                    backup.add(&manifest).with_context(unwritten)?;
                    saved.push(target);
                }
                Err(outcome) => report.row(target, outcome)?,
            }
            self.survey.progress.inc(1);
        }
        if backup.count > 0 {
            let count = backup.sync().with_context(unwritten)?;
            report.saved(count, &path)?;
        }
        Ok(saved)
    }

    /// Of the very version that was judged.
    async fn manifest(&self, node: &Node) -> Result<Value, Outcome> {
        let (kind, namespace, name) = node.address();
        let fetch = async {
            Ok::<Value, Failure>(serde_json::from_str(&self.survey.remote.get(kind, namespace, name).await?)?)
        };
        match fetch.await {
            Ok(object)
                if object["metadata"]["resourceVersion"] == *node.version
                    && object["metadata"]["uid"] == *node.uid =>
            {
                Ok(manifest::restorable(kind, object))
            }
            Ok(_) => Err(Outcome::changed()),
            Err(failure) if failure.is_gone(kind, name) => Err(Outcome::Gone),
            Err(failure) => Err(Outcome::Failed(format!("it cannot be saved: {failure}"))),
        }
    }
}

fn default_path() -> PathBuf {
    format!("ownerstamp-backup-{}.json", Timestamp::now().strftime("%Y%m%dT%H%M%SZ")).into()
}

/// A new file, which is removed again unless it gets synced.
struct Backup<'a> {
    path: &'a Path,
    file: BufWriter<File>,
    count: usize,
    is_synced: bool,
}

impl<'a> Backup<'a> {
    fn create(path: &'a Path) -> io::Result<Self> {
        let mut options = File::options();
        // It may hold Secrets.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = BufWriter::new(options.write(true).create_new(true).open(path)?);
        Ok(Self { path, file, count: 0, is_synced: false })
    }

    fn add(&mut self, manifest: &Value) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut self.file, manifest)?;
        self.count += 1;
        writeln!(self.file)
    }

    /// Returns how many manifests it holds.
    fn sync(mut self) -> io::Result<usize> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        // The file's name is an entry of its folder, which a crash could lose on its own.
        if let Some(folder) = path::absolute(self.path)?.parent().filter(|_| cfg!(unix)) {
            File::open(folder)?.sync_all()?;
        }
        self.is_synced = true;
        Ok(self.count)
    }
}

impl Drop for Backup<'_> {
    fn drop(&mut self) {
        if !self.is_synced {
            let _ = fs::remove_file(self.path);
        }
    }
}
