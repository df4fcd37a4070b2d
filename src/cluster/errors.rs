//! What a failed call to the API server means.

use std::{error::Error, io};

/// An unserved kind or version answers 404 too, but does not name the object.
pub fn is_gone(error: &kube::Error, resource: &str, name: &str) -> bool {
    matches!(error, kube::Error::Api(status) if names_missing(status, resource, name))
}

pub fn names_missing(status: &kube::core::Status, resource: &str, name: &str) -> bool {
    status.code == 404
        && status.details.as_ref().is_some_and(|details| details.name == name && details.kind == resource)
}

/// A failed call in a few words that hold nothing of the response's body, so they can be logged.
pub fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => {
            refusal(status).map_or_else(|| format!("the API server answered {}", status.code), Into::into)
        }
        kube::Error::SerdeError(_) => "the API server's answer could not be read".into(),
        kube::Error::ReadEvents(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            "an object is too large".into()
        }
        _ => match tls_failure(error) {
            Some(failure) => format!("TLS with the API server failed: {failure}"),
            None => "the API server cannot be reached".into(),
        },
    }
}

/// An I/O error's `source` skips the error that it wraps, which is where rustls' is.
fn tls_failure<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    let wrapped =
        error.downcast_ref::<io::Error>().and_then(io::Error::get_ref).map(|inner| inner as &dyn Error);
    error.downcast_ref().or_else(|| tls_failure(wrapped.or(error.source())?))
}

/// Admission answers 403 too, and then no right would help.
fn refusal(status: &kube::core::Status) -> Option<&'static str> {
    let says = |words: &[&str]| words.iter().any(|words| status.message.contains(words));
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    if causes.any(|cause| cause.reason == "NamespaceTerminating") {
        Some("the namespace is being deleted")
    } else if says(&["denied the request", "denied request"]) {
        Some("an admission webhook or policy denies it")
    } else if says(&["exceeded quota", "status unknown for quota"]) {
        Some("a ResourceQuota of the namespace does not allow it")
    } else {
        (status.code == 403)
            .then_some("ownerstamp has no permission (403); check its ClusterRole and the chart's ownerKinds")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_gone_by(status: serde_json::Value) -> bool {
        is_gone(&kube::Error::Api(serde_json::from_value(status).unwrap()), "widgets", "w")
    }

    #[test]
    fn only_a_404_that_names_the_object_means_gone() {
        assert!(is_gone_by(json!({"code": 404, "details": {"name": "w", "kind": "widgets"}})));
        assert!(!is_gone_by(json!({"code": 404, "reason": "NotFound", "details": {}})));
        assert!(!is_gone_by(json!({"code": 404, "details": {"name": "w", "kind": "namespaces"}})));
        assert!(!is_gone_by(json!({"code": 403, "details": {"name": "w", "kind": "widgets"}})));
    }

    #[test]
    fn only_a_403_of_the_authorizer_is_blamed_on_rights() {
        for (status, words) in [
            (json!({"code": 403, "message": "anchors is forbidden: User cannot create"}), "no permission"),
            (
                json!({"code": 403, "details": {"causes": [{"reason": "NamespaceTerminating"}]}}),
                "being deleted",
            ),
            (json!({"code": 403, "message": "admission webhook \"a\" denied the request: no"}), "admission"),
            (
                json!({"code": 422, "message": "ValidatingAdmissionPolicy 'a' denied request: no"}),
                "admission",
            ),
            (json!({"code": 500}), "answered 500"),
        ] {
            let cause = cause(&kube::Error::Api(serde_json::from_value(status).unwrap()));
            assert!(cause.contains(words), "{cause}");
        }
    }
}
