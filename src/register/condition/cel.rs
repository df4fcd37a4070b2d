//! A condition as CEL.

use std::fmt::{self, Display, Formatter};

use serde_json::json;

use super::{Condition, Path, Root};

/// JSON's escapes are CEL's too, so through `json!` the admin's text stays text.
impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let references = |side: &Root| format!("{}.orValue([])", side.metadata("ownerReferences"));
        match self {
            Self::All(terms) => join(f, terms, " && ", "true"),
            Self::Any(terms) => join(f, terms, " || ", "false"),
            Self::Not(term) => write!(f, "!({term})"),
            Self::IsCreate => write!(f, "oldObject == null"),
            Self::IsResource(resources) => {
                write!(f, "request.resource.group + '/' + request.resource.resource in {}", json!(resources))
            }
            Self::Has(path) => write!(f, "{path}.hasValue()"),
            Self::Equal(a, b) => write!(f, "{a} == {b}"),
            // No label value or user name is a lone slash, and it is not a boolean.
            Self::In(path, values) => write!(f, "dyn({path}.orValue('/')) in {}", json!(values)),
            Self::Above(path, max) => {
                write!(f, "{path}.optMap(n, type(n) == int && n > {max}).orValue(false)")
            }
            Self::Lists(path, item) => write!(f, "{} in {path}.orValue([])", json!(item)),
            Self::Matches(path, pattern) => write!(f, "{path}.orValue('').matches({})", json!(pattern)),
            Self::Contains(text, part) => write!(f, "{text}.orValue('').contains({part}.orValue(''))"),
            Self::HasKeyUnder(path, prefix, except) => {
                write!(f, "{path}.orValue({{}}).exists(k, k.startsWith({})", json!(prefix))?;
                if except.is_empty() { write!(f, ")") } else { write!(f, " && !(k in {}))", json!(except)) }
            }
            Self::AnyReference(side, test) => write!(f, "{}.exists(r, {test})", references(side)),
            Self::ReferenceIsOn(side) => write!(f, "{}.exists(o, o.uid == r.uid)", references(side)),
            Self::ReferenceWasSent => write!(
                f,
                r#"{}.orValue([]).exists(m, m.?fieldsV1[?'f:metadata'][?'f:ownerReferences'][?'k:{{"uid":"' + r.uid + '"}}'].hasValue())"#,
                Root::New.metadata("managedFields")
            ),
        }
    }
}

fn join(f: &mut Formatter<'_>, terms: &[Condition], operator: &str, empty: &str) -> fmt::Result {
    let terms: Vec<_> = terms.iter().map(ToString::to_string).collect();
    if terms.is_empty() { f.write_str(empty) } else { write!(f, "({})", terms.join(operator)) }
}

/// An optional.
impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self.root {
            Root::New => "object",
            Root::Old => "oldObject",
            Root::Request => "request",
            Root::Reference => "r",
        })?;
        // The request has a type, whose fields cannot be indexed. An object's keys can be any text.
        self.keys.iter().try_for_each(|key| match self.root {
            Root::Request | Root::Reference => write!(f, ".?{key}"),
            Root::New | Root::Old => write!(f, "[?{}]", json!(key)),
        })
    }
}
