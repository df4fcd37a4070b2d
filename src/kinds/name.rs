//! A kind as kubectl users spell it: `deploy`, `Deployment`, `deployments.v1.apps`.

use std::{fmt, str::FromStr};

use super::{Kind, builtin};
use crate::values::{Invalid, deserialize_from_str, quoted};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindName {
    name: String,
    /// `None` stands for any group. A built-in kind's name always has its group, so that
    /// `Service` never comes to mean a custom resource of that name.
    group: Option<String>,
}

deserialize_from_str!(KindName);

impl KindName {
    pub fn of(group: &str, kind: &str) -> Self {
        let builtin = builtin::ALL.iter().find(|builtin| builtin.group == group && builtin.kind == kind);
        let name = builtin.map_or(kind, |builtin| builtin.plural);
        Self { name: name.to_ascii_lowercase(), group: Some(group.into()) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    pub fn matches(&self, kind: &Kind) -> bool {
        let is_name = |known: &String| known.eq_ignore_ascii_case(&self.name);
        (is_name(&kind.plural) || is_name(&kind.kind) || kind.aliases.iter().any(is_name))
            && self.group().is_none_or(|group| is_start_of(group, &kind.group))
    }
}

/// As in kubectl, `networking` stands for `networking.k8s.io`.
fn is_start_of(start: &str, group: &str) -> bool {
    group.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn is_version(text: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix('v').is_some_and(|rest| {
        let parts = rest.split_once("alpha").or_else(|| rest.split_once("beta"));
        parts.map_or(is_number(rest), |(major, minor)| is_number(major) && is_number(minor))
    })
}

impl FromStr for KindName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let lower = text.trim().to_ascii_lowercase();
        let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
        if lower.len() > 317
            || !lower.starts_with(|c: char| c.is_ascii_alphabetic())
            || !lower.chars().all(is_legal)
        {
            return Err(Invalid(format!(
                "{} is not a kind, such as Deployment or widgets.example.com",
                quoted(text)
            )));
        }
        let (name, qualifier) = lower.split_once('.').unwrap_or((&lower, ""));
        let group = match qualifier.split_once('.').unwrap_or((qualifier, "")) {
            (version, group) if is_version(version) => group,
            _ => qualifier,
        };
        if group.split('.').next().is_some_and(is_version) {
            return Err(Invalid(format!("{} has two versions in it", quoted(text))));
        }
        let is_meant = |builtin: &&builtin::Builtin| {
            builtin.is_called(name) && (group.is_empty() || is_start_of(group, builtin.group))
        };
        Ok(match builtin::ALL.iter().find(is_meant) {
            Some(builtin) => Self::of(builtin.group, builtin.kind),
            None => Self { name: name.into(), group: (!group.is_empty()).then(|| group.into()) },
        })
    }
}

impl fmt::Display for KindName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            None | Some("") => f.write_str(&self.name),
            Some(group) => write!(f, "{}.{group}", self.name),
        }
    }
}

impl serde::Serialize for KindName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(name: &str, kind: &Kind) -> bool {
        name.parse::<KindName>().unwrap().matches(kind)
    }

    #[test]
    fn a_custom_kind_has_every_spelling_that_kubectl_takes() {
        let widget = Kind { aliases: vec!["wd".into()], ..Kind::guess("example.com", "v1", "Widget", true) };
        for name in
            ["Widget", "widgets", "wd", "WIDGET.example.com", "widgets.v1beta2.example.com", "wd.example"]
        {
            assert!(matches(name, &widget), "{name}");
        }
        for name in ["gadget", "widgets.example.org", "widgets.exam"] {
            assert!(!matches(name, &widget), "{name}");
        }
    }

    #[test]
    fn a_name_that_would_read_differently_once_stored_is_refused() {
        assert!("widgets.v1.v1.example.com".parse::<KindName>().is_err());
    }

    #[test]
    fn a_built_in_name_never_means_a_custom_kind() {
        let knative = Kind::guess("serving.knative.dev", "v1", "Service", true);
        assert!(!matches("Service", &knative));
        assert!(matches("Service.serving.knative.dev", &knative));
    }
}
