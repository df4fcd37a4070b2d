//! From the paths on a command line to text.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::{BadManifest, Place, Warning, strangers};

const LARGEST_MIB: u64 = 256;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub(super) struct File {
    pub place: Place,
    pub text: String,
}

pub(super) fn read(
    paths: &[PathBuf],
    recursive: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<File>, BadManifest> {
    let mut files = Vec::new();
    for path in paths {
        if path.as_os_str() == "-" {
            files.push(decode(Place::file("stdin"), io::stdin().lock())?);
        } else if path.is_dir() {
            for path in manifests_in(path, recursive, warnings)? {
                files.push(open(&path)?);
            }
        } else {
            files.push(open(path)?);
        }
    }
    Ok(files)
}

fn manifests_in(
    folder: &Path,
    recursive: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<PathBuf>, BadManifest> {
    let place = Place::file(folder.display());
    let (mut paths, mut has_a_chart) = (Vec::new(), false);
    let walk = WalkDir::new(folder).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name();
    let is_no_chart = |entry: &DirEntry| {
        let is_chart = entry.path().join("Chart.yaml").is_file();
        if is_chart {
            warnings.push(Place::file(entry.path().display()).warning(strangers::why_a_chart(entry.path())));
            has_a_chart = true;
        }
        !is_chart
    };
    for entry in walk.into_iter().filter_entry(is_no_chart) {
        let path = entry.map_err(|cause| place.bad(cause))?.into_path();
        let is_manifest =
            path.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found.eq_ignore_ascii_case(it)));
        if is_manifest && !path.is_dir() {
            paths.push(path);
        }
    }
    if paths.is_empty() && !has_a_chart {
        let hint = if recursive { "" } else { "; -R reads the folders inside it too" };
        return Err(place.bad(format!("the folder has no .yaml, .yml or .json file{hint}")));
    }
    Ok(paths)
}

fn open(path: &Path) -> Result<File, BadManifest> {
    let place = Place::file(path.display());
    let file = fs::File::open(path).map_err(|cause| place.bad(cause))?;
    decode(place, file)
}

fn decode(place: Place, source: impl Read) -> Result<File, BadManifest> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut bytes = Vec::new();
    let size = decoder.take((LARGEST_MIB << 20) + 1).read_to_end(&mut bytes).map_err(|it| place.bad(it))?;
    if size as u64 > LARGEST_MIB << 20 {
        return Err(place.bad(format!("a file is at most {LARGEST_MIB} MiB; split it")));
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(File { place, text }),
        Err(error) => {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|it| *it == b'\n').count();
            Err(place.at(line).bad("this is not UTF-8 text; save the file as UTF-8"))
        }
    }
}
