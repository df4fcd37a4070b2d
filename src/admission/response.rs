//! A decision as the JSON of an AdmissionReview's response.

use k8s_openapi::ByteString;
use serde::Serialize;

use super::{
    patch,
    review::{API_VERSION, KIND, Review},
};
use crate::{
    decide::{Decision, Level},
    register::probe,
};

/// The API server cuts each warning to the second number once all together pass the first.
const UNCUT_WARNINGS_CHARS: usize = 4096;
const CUT_WARNING_CHARS: usize = 256;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    audit_annotations: AuditAnnotations<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

#[derive(Default, Serialize)]
struct AuditAnnotations<'a> {
    reasons: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    collected: Option<&'a str>,
}

pub(super) fn write(review: &Review, decision: &Decision) -> Vec<u8> {
    let denials: Vec<_> = decision.at(Level::Deny).map(ToString::to_string).collect();
    let status = (!denials.is_empty()).then(|| Status {
        code: 403,
        reason: "Forbidden",
        message: format!("ownerstamp: {}", denials.join("; ")),
    });
    let edited = review.object.as_ref().filter(|_| status.is_none() && !decision.edits.is_empty());
    let response = Response {
        uid: &review.uid,
        allowed: status.is_none(),
        status,
        warnings: warnings(decision),
        audit_annotations: AuditAnnotations {
            reasons: reason_codes(decision),
            collected: decision.collected(),
        },
        patch_type: edited.map(|_| "JSONPatch"),
        patch: edited.map(|object| ByteString(to_json(&patch::build(object, &decision.edits)))),
    };
    to_json(&Envelope { api_version: API_VERSION, kind: KIND, response })
}

pub(super) fn to_probe(review: &Review) -> Vec<u8> {
    let message = "ownerstamp: the probe got through".into();
    let response = Response {
        uid: &review.uid,
        status: Some(Status { code: 403, reason: probe::ANSWERED, message }),
        ..Response::default()
    };
    to_json(&Envelope { api_version: API_VERSION, kind: KIND, response })
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Only a map with keys that are not strings could fail, and these types have none.
    serde_json::to_vec(value).unwrap_or_default()
}

/// Where the API server would cut the reason's code off each, the words give way instead.
fn warnings(decision: &Decision) -> Vec<String> {
    let warnings: Vec<_> = decision.at(Level::Warn).map(|note| format!("ownerstamp: {note}")).collect();
    if warnings.iter().map(|text| text.chars().count()).sum::<usize>() <= UNCUT_WARNINGS_CHARS {
        return warnings;
    }
    let shorten = |text: String| match text.rfind(" [") {
        Some(code) if text.len() > CUT_WARNING_CHARS => {
            let room = CUT_WARNING_CHARS - (text.len() - code) - "...".len();
            format!("{}...{}", &text[..text.floor_char_boundary(room)], &text[code..])
        }
        _ => text,
    };
    warnings.into_iter().map(shorten).collect()
}

/// Every reason of the decision, the leading one first.
pub(super) fn reason_codes(decision: &Decision) -> String {
    let mut codes = vec![decision.reason().code()];
    for note in &decision.notes {
        if !codes.contains(&note.reason.code()) {
            codes.push(note.reason.code());
        }
    }
    codes.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Reason;

    #[test]
    fn warnings_keep_their_code_when_there_are_too_many_words() {
        let said = |count| {
            let notes = vec![Reason::UnknownKey.warn("é [x] ".repeat(100)); count];
            warnings(&Decision { notes, ..Decision::default() }).remove(0)
        };
        assert!(said(2).chars().count() > 600);
        assert!(said(10).chars().count() <= CUT_WARNING_CHARS && said(10).ends_with("... [unknown-key]"));
    }
}
