//! Reads manifests as kubectl does: YAML or JSON, several to a file, lists, folders and standard input.

mod documents;
mod files;
mod parallel;
mod scalars;
mod strangers;
mod yaml;

pub use parallel::map_deep;

use std::{fmt, path::PathBuf, sync::Arc};

use serde_json::Value;

use crate::{names, values::quoted};
use documents::{Document, Parsed};

/// The API server reads no deeper than this.
const DEEPEST: usize = 10_000;

/// One object. It is kept as text, which is a tenth of a tree's size and needs no recursion to drop.
#[derive(Debug)]
pub struct Manifest {
    pub place: Place,
    pub api_version: String,
    pub kind: String,
    pub json: String,
    /// It bears the marks of `helm template`.
    pub is_from_helm: bool,
}

#[derive(Debug, Clone)]
pub struct Place {
    file: Arc<str>,
    line: Option<usize>,
    /// The path to an item of a list, such as `.items[2]`.
    item: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadManifest {
    place: Place,
    cause: String,
}

/// A file that is passed over, or YAML that the tools read in different ways.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Warning {
    place: Place,
    cause: String,
}

#[derive(Default)]
pub struct Input {
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<Warning>,
}

/// What one document holds.
struct Content {
    is_meant_as_objects: bool,
    input: Result<Input, BadManifest>,
}

/// Every object in these files and folders, in order. `-` is standard input.
pub fn read(paths: &[PathBuf], recursive: bool) -> Result<Input, BadManifest> {
    let mut all = Input::default();
    let files = files::read(paths, recursive, &mut all.warnings)?;
    let documents: Vec<_> = files.iter().flat_map(documents::split).collect();
    let mut contents = map_deep(&documents, content).into_iter();
    for of_a_file in documents.chunk_by(|a, b| std::ptr::eq(a.file, b.file)) {
        let contents = contents.by_ref().take(of_a_file.len()).collect::<Vec<_>>();
        // Beside an object, anything else is a mistake. Alone, it is another tool's file.
        if contents.iter().all(|it| !it.is_meant_as_objects) && contents.iter().any(Content::is_something) {
            let file = of_a_file[0].file;
            all.warnings.push(file.warning(strangers::why(&file.file)));
            continue;
        }
        for content in contents {
            let input = content.input?;
            all.manifests.extend(input.manifests);
            all.warnings.extend(input.warnings);
        }
    }
    Ok(all)
}

fn content(document: &Document) -> Content {
    let Parsed { values, ambiguities } = match document.parse() {
        Ok(parsed) => parsed,
        Err(fault) => {
            return Content { is_meant_as_objects: document.has_an_api_version(), input: Err(fault) };
        }
    };
    let is_meant_as_objects = values.iter().any(|(_, value)| strangers::is_meant_as_an_object(value));
    let mut manifests = Vec::new();
    let flattened = values.into_iter().try_for_each(|(place, value)| flatten(place, value, &mut manifests));
    if document.is_from_helm() {
        manifests.iter_mut().for_each(|manifest| manifest.is_from_helm = true);
    }
    Content { is_meant_as_objects, input: flattened.map(|()| Input { manifests, warnings: ambiguities }) }
}

impl Content {
    fn is_something(&self) -> bool {
        !self.input.as_ref().is_ok_and(|input| input.manifests.is_empty())
    }
}

/// Whether kubectl takes this text for a string if it has no quotes.
pub fn is_a_plain_string(text: &str) -> bool {
    scalars::plain(text).is_ok_and(|value| value.is_string())
}

impl Manifest {
    /// The object as a tree. Call it under [`map_deep`].
    pub fn to_value(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::Deserializer::from_str(&self.json);
        json.disable_recursion_limit();
        serde::Deserialize::deserialize(&mut json)
    }
}

fn flatten(place: Place, mut value: Value, manifests: &mut Vec<Manifest>) -> Result<(), BadManifest> {
    match &value {
        Value::Null => return Ok(()),
        Value::Object(fields) if fields.is_empty() => return Ok(()),
        Value::Object(_) => {}
        Value::Array(_) => return Err(place.bad("this is a bare list; put it under items, with kind: List")),
        _ => return Err(place.bad("this is not a Kubernetes object, which has apiVersion and kind")),
    }
    let text = |key| match value[key].as_str() {
        None | Some("") => Err(place.bad(format!("the object has no {key}"))),
        Some(text) => Ok(text.to_owned()),
    };
    let (kind, api_version) = (text("kind")?, text("apiVersion")?);
    if !kind.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
        return Err(place.bad(format!("{} is not a kind, such as Deployment", quoted(&kind))));
    }
    let is_list = kind == "List" || value["metadata"]["name"].is_null();
    let Some(item_kind) = kind.strip_suffix("List").filter(|_| is_list) else {
        check_metadata(&value["metadata"]).map_err(|cause| place.bad(cause))?;
        let is_from_helm = value["metadata"]["labels"][names::MANAGED_BY] == "Helm";
        let mut json = serde_json::to_string(&value).map_err(|cause| place.bad(cause))?;
        json.shrink_to_fit();
        manifests.push(Manifest { place, api_version, kind, json, is_from_helm });
        return Ok(());
    };
    let items = match value["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(place.bad("items is not a list")),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves the type off the items of a typed list.
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("kind").or_insert(item_kind.into());
            fields.entry("apiVersion").or_insert(api_version.as_str().into());
        }
        flatten(Place { item: format!("{}.items[{index}]", place.item), ..place.clone() }, item, manifests)?;
    }
    Ok(())
}

fn check_metadata(metadata: &Value) -> Result<(), String> {
    let unquoted = |what: String| Err(format!("{what} is not a string; put its value in quotes"));
    let is_text = |value: &Value| value.is_string() || value.is_null();
    if let Some(key) = ["name", "generateName", "namespace"].iter().find(|key| !is_text(&metadata[key])) {
        return unquoted(format!("metadata.{key}"));
    }
    if ["name", "generateName"].iter().all(|key| metadata[key].as_str().is_none_or(str::is_empty)) {
        return Err("the object has no metadata.name".into());
    }
    for (map, entry) in [("labels", "label"), ("annotations", "annotation")] {
        if !metadata[map].is_null() && !metadata[map].is_object() {
            return Err(format!("metadata.{map} is not a map; write each as key: value"));
        }
        if let Some((key, _)) = metadata[map].as_object().into_iter().flatten().find(|(_, it)| !is_text(it)) {
            return unquoted(format!("the {entry} {}", quoted(key)));
        }
    }
    Ok(())
}

impl Place {
    /// The place of what stands at this path in the object.
    pub fn within(&self, path: &str) -> Self {
        Self { item: format!("{}{path}", self.item), ..self.clone() }
    }

    fn file(name: impl fmt::Display) -> Self {
        Self { file: name.to_string().into(), line: None, item: String::new() }
    }

    fn at(&self, line: usize) -> Self {
        Self { line: Some(line), ..self.clone() }
    }

    fn warning(&self, cause: String) -> Warning {
        Warning { place: self.clone(), cause }
    }

    pub fn bad(&self, cause: impl fmt::Display) -> BadManifest {
        BadManifest { place: self.clone(), cause: cause.to_string() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        self.item.strip_prefix('.').map_or(Ok(()), |item| write!(f, ", {item}"))
    }
}
