//! Notices changes of mounted files by comparing their contents, since a watch misses a symlink swap.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::anyhow;

const POLL_PERIOD: Duration = Duration::from_secs(1);
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Each file's bytes, or why one cannot be read.
type Reading = Result<Vec<Vec<u8>>, String>;

pub struct Files {
    paths: Vec<PathBuf>,
    reported: Reading,
}

impl Files {
    pub async fn open(paths: Vec<PathBuf>) -> Self {
        Self { reported: read_all(paths.clone()).await, paths }
    }

    /// The files' bytes, in the order of their paths.
    pub fn contents(&self) -> anyhow::Result<&[Vec<u8>]> {
        self.reported.as_deref().map_err(|cause| anyhow!("{cause}"))
    }

    /// Waits for new contents that two polls in a row agree on, so that a file being written is not taken.
    pub async fn changed(&mut self) {
        let mut previous = None;
        loop {
            tokio::time::sleep(POLL_PERIOD).await;
            let reading = read_all(self.paths.clone()).await;
            if previous.as_ref() == Some(&reading) {
                self.reported = reading;
                return;
            }
            previous = (reading != self.reported).then_some(reading);
        }
    }
}

async fn read_all(paths: Vec<PathBuf>) -> Reading {
    let reading = tokio::task::spawn_blocking(move || paths.iter().map(|path| read(path)).collect());
    reading.await.map_err(|error| error.to_string())?
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(format!("{}: over 4 MiB", path.display())),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("{}: {error}", path.display())),
    }
}

/// Editors on Windows put a byte order mark before the text.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
