//! From text to trees.

use serde::Deserialize;
use serde_json::{Deserializer, Value, value::RawValue};
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::{BadManifest, DEEPEST, Place, files::File};
use crate::values::yaml_fault;

/// The text between two `---`, which can be parsed without the rest of its file.
pub(super) struct Document<'a> {
    file: &'a Place,
    lines_before: usize,
    text: &'a str,
}

type Parsed = Result<Vec<(Place, Value)>, BadManifest>;

pub(super) fn split(file: &File) -> Vec<Document<'_>> {
    let mut documents = Vec::new();
    let (mut start, mut end, mut lines_before, mut follows_directive) = (0, 0, 0, false);
    for (number, line) in file.text.split_inclusive('\n').enumerate() {
        let is_separator = line.strip_prefix("---").is_some_and(|rest| rest.starts_with(char::is_whitespace));
        let is_directive = line.starts_with("%YAML ") || line.starts_with("%TAG ");
        if (is_separator || is_directive) && !std::mem::replace(&mut follows_directive, is_directive) {
            documents.push(Document { file: &file.place, lines_before, text: &file.text[start..end] });
            (start, lines_before) = (end, number);
        }
        end += line.len();
    }
    documents.push(Document { file: &file.place, lines_before, text: &file.text[start..] });
    documents
}

impl Document<'_> {
    pub fn parse(&self) -> Parsed {
        if self.text.trim_start().starts_with(['{', '[']) {
            // YAML's flow style starts the same way.
            self.parse_json().or_else(|error| self.parse_yaml().map_err(|_| error))
        } else {
            self.parse_yaml()
        }
    }

    /// Helm puts this comment right after each `---`.
    pub fn is_from_helm(&self) -> bool {
        self.text.lines().take(2).any(|line| line.starts_with("# Source: "))
    }

    fn line(&self, line: usize) -> Place {
        self.file.at(self.lines_before + line)
    }

    fn parse_yaml(&self) -> Parsed {
        // The size of the file bounds everything but what aliases expand to.
        let options = serde_saphyr::options! {
            with_snippet: false,
            emit_comments: false,
            duplicate_keys: DuplicateKeyPolicy::PassThrough,
            legacy_octal_numbers: true,
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                flow_nesting_limit: DEEPEST,
                max_events: usize::MAX,
                max_nodes: usize::MAX,
                max_total_scalar_bytes: (self.text.len() * 2).max(64 << 20),
                max_recorded_anchor_events: 100_000,
                enforce_alias_anchor_ratio: false,
            },
        };
        let values: Vec<Spanned<Value>> = serde_saphyr::from_str_multiple_with_options(self.text, options)
            .map_err(|error| {
                let (line, cause) = yaml_fault(&error, self.text);
                self.line(line.unwrap_or(1)).bad(cause)
            })?;
        Ok(values.into_iter().map(|it| (self.line(it.referenced.line() as usize), it.value)).collect())
    }

    fn parse_json(&self) -> Parsed {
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
            let value = Value::deserialize(&mut parser).map_err(|it| bad(line + it.line() - 1, it))?;
            values.push((self.line(line), value));
        }
        Ok(values)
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
