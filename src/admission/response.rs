//! A decision as the JSON of an AdmissionReview's response.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use super::{
    patch,
    review::{API_VERSION, KIND, Review},
};
use crate::decide::{Decision, Level};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    audit_annotations: AuditAnnotations,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

#[derive(Serialize)]
struct AuditAnnotations {
    reasons: String,
}

pub(super) fn write(review: &Review, decision: &Decision) -> Vec<u8> {
    let denials: Vec<_> = decision.at(Level::Deny).map(ToString::to_string).collect();
    let status = (!denials.is_empty()).then(|| Status {
        code: 403,
        reason: "Forbidden",
        message: format!("ownerstamp: {}", denials.join("; ")),
    });
    let patch = review
        .object
        .as_ref()
        .filter(|_| status.is_none() && !decision.edits.is_empty())
        .map(|object| BASE64_STANDARD.encode(to_json(&patch(object, &decision.edits))));
    let response = Response {
        uid: &review.uid,
        allowed: status.is_none(),
        status,
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch,
        warnings: decision.at(Level::Warn).map(|note| format!("ownerstamp: {note}")).collect(),
        audit_annotations: AuditAnnotations { reasons: reason_codes(decision) },
    };
    to_json(&Envelope { api_version: API_VERSION, kind: KIND, response })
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

fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Room for the usual answer, and just inside what the allocator keeps per thread.
    let mut json = Vec::with_capacity(1000);
    // These types have only string keys, and a Vec takes every write.
    let _ = serde_json::to_writer(&mut json, value);
    json
}
