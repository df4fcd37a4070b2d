//! Reading the policy's YAML.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Checks, HistoryField, Limit, Mode, Policy, Rule, presets::Preset, reach};
use crate::{
    kinds::{Catalog, KindName},
    values::{Delay, Invalid, LabelValue, yaml_fault},
};

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct PolicyError {
    file: String,
    line: Option<u64>,
    cause: String,
}

/// A section whose entries are all commented out is null.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Written {
    mode: Mode,
    history_limit: Option<Limit>,
    delete_delay: Option<Delay>,
    presets: Option<Vec<Preset>>,
    checks: Option<Checks>,
    history_fields: Option<BTreeMap<KindName, HistoryField>>,
    rules: Option<Vec<Spanned<Rule>>>,
}

impl Policy {
    /// A ConfigMap holds no more.
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self, PolicyError> {
        let error = |line, cause: String| PolicyError { file: file_name.into(), line, cause };
        if bytes.len() > Self::MAX_BYTES {
            return Err(error(None, "a policy is at most 1 MiB".into()));
        }
        let options = serde_saphyr::options! { with_snippet: false };
        let mut documents: Vec<Spanned<Written>> =
            serde_saphyr::from_slice_multiple_with_options(bytes, options).map_err(|cause| {
                let (line, cause) = yaml_fault(&cause, &String::from_utf8_lossy(bytes));
                error(line.map(|line| line as u64), cause)
            })?;
        if let Some(second) = documents.get(1) {
            let cause = "a second YAML document starts here; a policy is one document";
            return Err(error(Some(second.referenced.line()), cause.into()));
        }
        let written = documents.pop().map(|document| document.value).unwrap_or_default();

        let mut names = BTreeSet::new();
        let builtin = Catalog::offline([]);
        let (mut rules, mut lines) = (Vec::new(), Vec::new());
        for (index, rule) in written.rules.into_iter().flatten().enumerate() {
            let line = Some(rule.referenced.line());
            let checked = check(rule.value, index, &mut names, &builtin);
            rules.push(checked.map_err(|cause| error(line, cause.0))?);
            lines.push(line);
        }
        for preset in Preset::ALL.into_iter().filter(|it| written.presets.iter().flatten().any(|on| on == it))
        {
            rules.push(preset.rule().map_err(|cause| error(None, cause.0))?);
        }

        let defaults = Self::default();
        let mut policy = Self {
            mode: written.mode,
            history_limit: written.history_limit.unwrap_or(defaults.history_limit),
            delete_delay: written.delete_delay.unwrap_or(defaults.delete_delay),
            checks: written.checks.unwrap_or_default(),
            history_fields: written.history_fields.unwrap_or_default(),
            rules,
            warnings: Vec::new(),
        };
        let of_fields = policy.history_fields.iter().filter_map(|(kind, field)| {
            Some(error(
                None,
                format!("the historyFields entry for {kind}: {}", reach::of_history_field(field)?),
            ))
        });
        let of_rules = policy.rules.iter().zip(lines).filter_map(|(rule, line)| {
            Some(error(line, format!("rule {}: {}", rule.name(), reach::in_vain(rule, &policy, &builtin)?)))
        });
        policy.warnings = of_fields.chain(of_rules).map(|warning| warning.to_string()).collect();
        Ok(policy)
    }
}

fn check(rule: Rule, index: usize, taken: &mut BTreeSet<String>, builtin: &Catalog) -> Result<Rule, Invalid> {
    let given = rule.name.as_ref().map(LabelValue::as_str).filter(|name| !name.is_empty());
    let is_named = given.is_some();
    let name = given.map_or_else(|| format!("#{}", index + 1), String::from);
    if !taken.insert(name.clone()) {
        return Err(Invalid(format!("two rules are named {name}")));
    }
    let rule = rule.finish(&name)?;
    reach::refuse_too_wide(&rule, builtin)?;
    // Anchors know their rule by name, and a position would change with every edit.
    if !is_named && (rule.delete_with.is_some() || rule.gives_a_deadline()) {
        return Err(Invalid::new("a rule with deleteWith, deleteAfter or deleteWhen needs a name"));
    }
    Ok(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Policy, String> {
        Policy::parse("policy.yaml", text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_with_no_keys_is_the_default_policy() {
        for text in ["", "# nothing\n", "---\n", "{}", "rules:\npresets:\nchecks:\nhistoryFields:\n"] {
            let policy = parse(text).unwrap();
            assert_eq!(
                (policy.mode, policy.history_limit, policy.delete_delay),
                (Mode::Enforce, Limit(2), Delay(60))
            );
        }
    }

    #[test]
    fn delete_when_needs_a_name_its_one_value_and_kinds_that_can_be_unused() {
        let rule = |keys: &str| parse(&format!("rules: [{{{keys}}}]"));
        assert!(rule("name: a, match: {kinds: [cm, pdb]}, deleteWhen: Unused").is_ok());
        for (keys, cause) in [
            ("match: {kinds: [cm]}, deleteWhen: unused", "needs a name"),
            ("name: a, match: {kinds: [cm]}, deleteWhen: idle", "write unused"),
            ("name: a, deleteWhen: unused", "only ConfigMaps"),
            ("name: a, match: {kinds: [cm, deploy]}, deleteWhen: unused", "only ConfigMaps"),
        ] {
            assert!(rule(keys).unwrap_err().contains(cause), "{keys}");
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let policy = parse("\u{feff}---\r\nmode: Audit \r\nhistoryLimit: \"3\"\r\n---\r\n").unwrap();
        assert_eq!((policy.mode, policy.history_limit), (Mode::Audit, Limit(3)));
    }

    #[test]
    fn an_error_gives_file_line_and_cause() {
        let rule = |rest: &str| format!("rules:\n  - name: a\n{rest}");
        let cases = [
            ("mode: enforce\nhistorylimit: 3".into(), 2, "historyLimit"),
            ("\nmode: dry".into(), 2, "enforce or audit"),
            ("\nmode:\n".into(), 2, ""),
            ("\nhistoryLimit: -1".into(), 2, "whole number"),
            ("\ndeleteDelay: 10".into(), 2, "with a unit"),
            ("historyLimit: &a 10\ndeleteDelay: *a".into(), 2, "with a unit"),
            ("presets:\u{a0}[routes]\n\nmode: audit".into(), 1, "no-break space"),
            ("rules:\n\u{a0} - name: a".into(), 2, "no-break space"),
            ("# note:\u{a0}a\nmode: dry".into(), 2, "enforce or audit"),
            ("presets: routes".into(), 1, "expected a list"),
            ("mode: audit\nmode: enforce".into(), 2, "mode"),
            ("mode: audit\n---\nmode: enforce".into(), 3, "one document"),
            ("historyFields:\n  W.a.b: {path: spec.keep}".into(), 2, "JSON pointer"),
            (rule("  - name: a"), 3, "two rules"),
            (rule("    match: {kinds: []}"), 3, "all or none"),
            (rule("    match: {selector: {}}"), 3, "empty selector"),
            (rule("    match:\n"), 3, "match is empty"),
            (rule("    match: {kinds: [Lease]}"), 2, "never stamped"),
            (rule("    deleteWith: deployment/a"), 3, "creator-pod"),
            (rule("    deleteWith: {kind: svc, nameFrom: spec}"), 3, "JSONPath"),
            (rule("    labels: {team: a b}"), 3, "label value"),
            (rule("    labels: {ownerstamp.io/app: a}"), 2, "own keys"),
            (rule("    require: {labels: {team: 'a)|(b'}}"), 3, "regular expression"),
        ];
        for (text, line, cause) in cases {
            let error = parse(&text).unwrap_err();
            assert!(
                error.starts_with(&format!("policy.yaml:{line}: ")) && error.contains(cause),
                "{text}\n{error}"
            );
        }
    }

    #[test]
    fn a_rule_that_could_delete_every_namespace_is_refused() {
        let rule = |rest: &str| {
            parse(&format!("rules: [{{name: a, match: {{kinds: [ns], {rest}}}, deleteAfter: 72h}}]"))
        };
        for rest in [
            "",
            "names: ['*']",
            "names: ['pr-*', '?*']",
            "namespaces: ['pr-*']",
            "creators: [ci]",
            "selector: {matchExpressions: [{key: keep, operator: DoesNotExist}]}",
            "selector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}",
        ] {
            assert!(rule(rest).unwrap_err().contains("every Namespace"), "{rest}");
        }
        for rest in ["names: ['pr-*']", "selector: {matchLabels: {preview: 'true'}}"] {
            assert_eq!(rule(rest).unwrap().warnings, [""; 0], "{rest}");
        }
    }

    #[test]
    fn what_can_have_no_effect_gets_a_warning() {
        for (text, words) in [
            (
                "rules: [{match: {kinds: [ClusterRole], namespaces: [a]}, labels: {a: b}}]",
                ":1: rule #1: it can match nothing",
            ),
            ("rules: [{match: {namespaces: [kube-system]}, historyLimit: 1}]", "match nothing"),
            ("rules: [{match: {kinds: [rs], controlled: true}}]", "match nothing"),
            ("rules: [{name: a, match: {names: [tmp-*]}, deleteAfter: 1h}]", "names no kinds"),
            ("rules: [{finishedJobTtl: 1h}]", "name Job"),
            ("rules: [{match: {kinds: [cm]}, historyLimit: 1}]", "no history field"),
            ("rules: [{match: {kinds: [Pod, pvc]}, labelsFromNamespace: [team]}]", "controlled: true"),
            ("historyFields: {Job: {path: /spec/ttlSecondsAfterFinished}}", "finishedJobTtl"),
        ] {
            let warnings = parse(text).unwrap().warnings;
            assert!(matches!(&warnings[..], [only] if only.contains(words)), "{text}: {warnings:?}");
        }
        for text in [
            "{presets: [jobs, autoscalers, routes], rules: [{finishedJobTtl: 1h}]}",
            "rules: [{match: {kinds: [Pod, pvc], controlled: true}, labelsFromNamespace: [team]}]",
            "rules: [{match: {kinds: [ClusterRole, Widget], namespaces: [a]}, historyLimit: 1}]",
        ] {
            assert_eq!(parse(text).unwrap().warnings, [""; 0], "{text}");
        }
    }

    #[test]
    fn a_rules_digest_follows_only_its_match_and_owner() {
        let digest =
            |rest: &str| parse(&format!("rules: [{{name: a, {rest}}}]")).unwrap().rules[0].id.digest.clone();
        let first = digest("match: {kinds: [cm]}, deleteWith: creator");
        // Stored Anchors hold this value.
        assert_eq!(first, crate::values::digest(r#"[{"kinds":["configmaps"]},"creator"]"#, 8));
        assert_eq!(first, digest("match: {kinds: [ConfigMap]}, deleteWith: creator, deleteDelay: 5m"));
        assert_ne!(first, digest("match: {kinds: [cm], namespaces: [a]}, deleteWith: creator"));
        assert_ne!(first, digest("match: {kinds: [cm]}, deleteWith: creator-pod"));
    }
}
