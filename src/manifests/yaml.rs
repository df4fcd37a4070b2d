//! From the YAML parser's events to the tree that kubectl would send.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::{DEEPEST, scalars};
use crate::values::{false_space_near, quoted};

/// The size of the file bounds everything but what anchors and aliases copy.
const MOST_COPIED_BYTES: usize = 64 << 20;
const NODE_BYTES: usize = 64;
/// Each costs another reading of the document.
const MOST_TIGHT_COMMENTS: usize = 100;

/// A line of the document, and what is wrong or doubtful there.
pub(super) type Remark = (usize, String);

pub(super) struct Tree {
    pub line: usize,
    pub value: Value,
    /// Where other tools read something else than kubectl.
    pub ambiguities: Vec<Remark>,
}

enum Fault {
    Syntax(ScanError),
    Content(Remark),
}

pub(super) fn parse(text: &str) -> Result<Tree, Remark> {
    let (mut text, mut spaced) = (Cow::from(text), 0);
    loop {
        let error = match Builder::new(&text).document() {
            Ok(mut tree) => {
                tree.ambiguities.extend(unseen_line_break(&text));
                return Ok(tree);
            }
            Err(Fault::Syntax(error)) => error,
            Err(Fault::Content(remark)) => return Err(false_space_near(&text, remark.0).unwrap_or(remark)),
        };
        // kubectl needs no space before a comment, and the parser does.
        let is_tight = *error.kind() == ErrorKind::CommentNotSeparated && spaced < MOST_TIGHT_COMMENTS;
        let Some(offset) = error.marker().byte_offset().filter(|_| is_tight) else {
            let line = error.marker().line();
            return Err(false_space_near(&text, line).unwrap_or((line, error.info())));
        };
        text.to_mut().insert(offset, ' ');
        spaced += 1;
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Of the last event.
    line: usize,
    /// Each anchored node, with its size.
    anchors: HashMap<usize, (Value, usize)>,
    built_bytes: usize,
    copied_bytes: usize,
    ambiguities: Vec<Remark>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            flow_nesting_limit: DEEPEST,
            block_nesting_limit: DEEPEST,
        };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            line: 1,
            anchors: HashMap::new(),
            built_bytes: 0,
            copied_bytes: 0,
            ambiguities: Vec::new(),
        }
    }

    fn document(mut self) -> Result<Tree, Fault> {
        let (line, value) = self.next_document()?.unwrap_or((1, Value::Null));
        if let Some((line, _)) = self.next_document()?.filter(|(_, more)| !more.is_null()) {
            let cause =
                "kubectl ignores this document, and other tools do not; put a line with --- before it";
            self.ambiguities.push((line, cause.into()));
        }
        Ok(Tree { line, value, ambiguities: self.ambiguities })
    }

    fn next_document(&mut self) -> Result<Option<(usize, Value)>, Fault> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(None),
                event if event.is_node() => return Ok(Some((self.line, self.node(event)?))),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        let Some(next) = self.parser.next_event() else { return Ok(Event::StreamEnd) };
        let (event, span) = next.map_err(Fault::Syntax)?;
        self.line = span.start.line();
        Ok(event)
    }

    fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault::Content((self.line, cause.into()))
    }

    fn node(&mut self, event: Event) -> Result<Value, Fault> {
        let (anchor, before) = (event.anchor_id(), self.built_bytes);
        self.built_bytes += NODE_BYTES + event.scalar().map_or(0, |(text, _)| text.len());
        let value = match event {
            Event::Scalar(text, _, _, Some(tag)) => {
                let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
                scalars::tagged(name.as_deref(), &text).map_err(|cause| self.fault(cause))?
            }
            Event::Scalar(text, ScalarStyle::Plain, ..) => {
                scalars::plain(&text).map_err(|cause| self.fault(cause))?
            }
            Event::Scalar(text, ..) => text.into(),
            Event::SequenceStart(..) => self.sequence()?.into(),
            Event::MappingStart(..) => self.mapping()?.into(),
            Event::Alias(anchor) => {
                let anchored = self.anchors.get(&anchor).cloned();
                let (value, bytes) = anchored.ok_or_else(|| self.fault("an anchor contains itself"))?;
                self.built_bytes += bytes;
                self.count_copy(bytes)?;
                value
            }
            _ => return Err(self.fault("the document ends too early")),
        };
        if let Some(anchor) = anchor {
            let bytes = self.built_bytes - before;
            self.count_copy(bytes)?;
            self.anchors.insert(anchor, (value.clone(), bytes));
        }
        Ok(value)
    }

    fn count_copy(&mut self, bytes: usize) -> Result<(), Fault> {
        self.copied_bytes += bytes;
        match self.copied_bytes > MOST_COPIED_BYTES {
            true => Err(self.fault("its aliases expand to more than any object can hold")),
            false => Ok(()),
        }
    }

    fn sequence(&mut self) -> Result<Vec<Value>, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items),
                event => items.push(self.node(event)?),
            }
        }
    }

    /// For kubectl the last value of a key counts, also where a merge brings it. Every tool agrees only
    /// that a key overrides a merge before it.
    fn mapping(&mut self) -> Result<Map<String, Value>, Fault> {
        let (mut map, mut merged) = (Map::new(), HashSet::new());
        loop {
            let event = self.next()?;
            let line = self.line;
            let key = match event {
                Event::MappingEnd => return Ok(map),
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => None,
                event => Some(scalars::key(self.node(event)?).map_err(|cause| self.fault(cause))?),
            };
            let event = self.next()?;
            let value = self.node(event)?;
            let Some(key) = key else {
                for (key, value) in self.to_merge(value)? {
                    if map.get(&key).is_some_and(|earlier| *earlier != value) {
                        self.ambiguities.push((line, merged_over(&key)));
                    }
                    merged.insert(key.clone());
                    map.insert(key, value);
                }
                continue;
            };
            if !merged.remove(&key) && map.get(&key).is_some_and(|earlier| *earlier != value) {
                self.ambiguities.push((line, written_twice(&key)));
            }
            map.insert(key, value);
        }
    }

    /// In a list of maps, the first that has a key counts.
    fn to_merge(&self, value: Value) -> Result<Map<String, Value>, Fault> {
        let mut all = Map::new();
        for value in (if let Value::Array(maps) = value { maps } else { vec![value] }).into_iter().rev() {
            let Value::Object(map) = value else {
                return Err(self.fault("<< takes a map, or a list of maps"));
            };
            all.extend(map);
        }
        Ok(all)
    }
}

/// YAML 1.1 has three more line breaks than 1.2.
fn unseen_line_break(text: &str) -> Option<Remark> {
    let is_a_break = |(_, it): &(_, char)| matches!(it, '\u{85}' | '\u{2028}' | '\u{2029}');
    let (offset, found) = Some(text).filter(|it| !it.is_ascii())?.char_indices().find(is_a_break)?;
    let cause = format!(
        "the character U+{:04X} is ambiguous: kubectl takes it for a line break, and it is shown here as text; \
         remove it, or write it as an escape in double quotes",
        u32::from(found)
    );
    Some((text[..offset].matches('\n').count() + 1, cause))
}

fn merged_over(key: &str) -> String {
    format!(
        "the merge key << is ambiguous: it comes after another value of {}. kubectl takes the merged value, \
         as shown here, and kustomize does not; write one << ahead of the other keys",
        quoted(key)
    )
}

fn written_twice(key: &str) -> String {
    format!(
        "the key {} is ambiguous: it has two values. kubectl takes the last, as shown here, and kustomize \
         refuses the file; remove one",
        quoted(key)
    )
}
