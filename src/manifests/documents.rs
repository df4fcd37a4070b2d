//! From text to trees.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Deserializer, Value, value::RawValue};

use super::{BadManifest, DEEPEST, Place, Warning, files::File, scalars, yaml};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text between two `---`, which can be parsed without the rest of its file.
pub(super) struct Document<'a> {
    pub file: &'a Place,
    lines_before: usize,
    text: &'a str,
}

#[derive(Default)]
pub(super) struct Parsed {
    pub values: Vec<(Place, Value)>,
    pub ambiguities: Vec<Warning>,
}

pub(super) fn split(file: &File) -> Vec<Document<'_>> {
    // Files that were joined may each bring a byte-order mark.
    let document = |lines_before, range: Range<usize>| Document {
        file: &file.place,
        lines_before,
        text: file.text[range].trim_start_matches(BYTE_ORDER_MARK),
    };
    let mut documents = Vec::new();
    let (mut start, mut end, mut lines_before, mut follows_directive) = (0, 0, 0, false);
    for (number, line) in file.text.split_inclusive('\n').enumerate() {
        let rest = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---");
        let is_bare = rest.is_some_and(|rest| rest.trim().is_empty() || rest.trim().starts_with('#'));
        let is_separator = is_bare || rest.is_some_and(|rest| rest.starts_with(char::is_whitespace));
        let is_directive = line.starts_with("%YAML ") || line.starts_with("%TAG ");
        if (is_separator || is_directive) && !std::mem::replace(&mut follows_directive, is_directive) {
            documents.push(document(lines_before, start..end));
            (start, lines_before) = if is_bare { (end + line.len(), number + 1) } else { (end, number) };
        }
        end += line.len();
    }
    documents.push(document(lines_before, start..end));
    documents
}

impl Document<'_> {
    pub fn parse(&self) -> Result<Parsed, BadManifest> {
        if self.text.trim_start().starts_with(['{', '[']) {
            // YAML's flow style starts the same way.
            self.parse_json().or_else(|error| self.parse_yaml().map_err(|_| error))
        } else if self.text.starts_with("//") || self.text.starts_with("/*") {
            Err(self.line(1).bad("JSON has no comments; remove this one"))
        } else {
            self.parse_yaml()
        }
    }

    /// All that can be told of one that does not parse.
    pub fn has_an_api_version(&self) -> bool {
        self.text.contains("apiVersion")
    }

    /// Helm puts this comment right after each `---`.
    pub fn is_from_helm(&self) -> bool {
        self.text.lines().take(2).any(|line| line.starts_with("# Source: "))
    }

    fn line(&self, line: usize) -> Place {
        self.file.at(self.lines_before + line)
    }

    fn parse_yaml(&self) -> Result<Parsed, BadManifest> {
        let tree = yaml::parse(self.text).map_err(|(line, cause)| self.line(line).bad(cause))?;
        let ambiguities = tree.ambiguities.into_iter().map(|(line, cause)| self.line(line).warning(cause));
        Ok(Parsed { values: vec![(self.line(tree.line), tree.value)], ambiguities: ambiguities.collect() })
    }

    fn parse_json(&self) -> Result<Parsed, BadManifest> {
        let bad = |line, error: serde_json::Error| self.line(line).bad(without_position(&error.to_string()));
        let mut stream = Deserializer::from_str(self.text).into_iter::<&RawValue>();
        let (mut values, mut line, mut counted) = (Vec::new(), 1, 0);
        while let Some(json) = stream.next() {
            let json = json.map_err(|error| bad(error.line(), error))?.get();
            let start = stream.byte_offset() - json.len();
            line += self.text[counted..start].matches('\n').count();
            counted = start;
            if depth(json) > DEEPEST {
                return Err(self.line(line).bad(format!("it is nested more than {DEEPEST} levels deep")));
            }
            let mut parser = Deserializer::from_str(json);
            parser.disable_recursion_limit();
            let mut value = Value::deserialize(&mut parser).map_err(|it| bad(line + it.line() - 1, it))?;
            drop_decimal_points(&mut value);
            values.push((self.line(line), value));
        }
        Ok(Parsed { values, ..Parsed::default() })
    }
}

fn drop_decimal_points(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().and_then(scalars::from_float).into()
        }
        Value::Array(items) => items.iter_mut().for_each(drop_decimal_points),
        Value::Object(fields) => fields.values_mut().for_each(drop_decimal_points),
        _ => {}
    }
}

/// The JSON parser counts lines from the start of the document, not of the file.
fn without_position(message: &str) -> &str {
    message.split(" at line ").next().unwrap_or(message)
}

fn depth(json: &str) -> usize {
    let (mut level, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) => level += 1,
            (b'}' | b']', false) => level -= 1,
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}
