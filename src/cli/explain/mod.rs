//! `ownerstamp explain`.

mod claims;
mod learn;
mod outcome;
mod print;
mod users;

use std::{path::PathBuf, process::ExitCode};

use anyhow::bail;
use clap::{Args, ValueEnum};

use super::{policy_file, terminal};
use crate::{
    decide::{Facts, User},
    kinds::KindName,
    manifests::{self, Input},
    settings::Settings,
};
use learn::Learned;
use outcome::Explainer;

const EXAMPLES: &str = "\
Each object is taken as `kubectl apply` would create it, and every owner as existing. Custom kinds are learned
from the CRDs in the input, and are otherwise taken as namespaced. Namespaces' labels come from the Namespaces in
it. A StatefulSet is followed by the claims of its first pod, if they get anything.

YAML is read as kubectl reads it, with a warning where other tools differ. Charts, kustomizations and other files
without objects are passed over with a warning; pipe in what `helm template` or `kubectl kustomize` prints.

Exits with 1 if an object would be denied, and with 2 on bad input.

Examples:
  # What would be stamped on these manifests, and why?
  ownerstamp explain deploy/

  # Check a chart against the policy in CI
  helm template shop ./chart | ownerstamp explain --policy policy.yaml -n shop -

  # Print the stamped objects
  ownerstamp explain -o yaml app.yaml";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// Manifests in YAML or JSON, or folders of them; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same as FILE, as in kubectl
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Read the folders inside folders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The policy; without it, the default one
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print the stamped objects. They lack our owner references, whose UIDs only a cluster knows
    #[arg(short, long, value_name = "FORMAT", ignore_case = true)]
    output: Option<Format>,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The user who creates them, such as system:serviceaccount:ci:deployer
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// The pod whose token that ServiceAccount uses, for creator-pod
    #[arg(long, value_name = "NAME", requires = "user")]
    as_pod: Option<String>,
    /// A further kind that can own, as in the chart's ownerKinds (repeatable)
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    owner_kind: Vec<KindName>,
    /// A further namespace to leave alone, as in the chart's excludedNamespaces (repeatable)
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude_namespace: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

impl Explain {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let policy = self.policy.as_deref().map(policy_file::read).transpose()?.unwrap_or_default();
        let Input { manifests, warnings } =
            manifests::read(&[self.files, self.filename].concat(), self.recursive)?;
        let warn = || warnings.iter().for_each(|warning| terminal::tell(format_args!("warning: {warning}")));
        if manifests.is_empty() {
            warn();
            // A failed `helm template` before the pipe must not pass for a clean check.
            bail!("the input holds no objects");
        }
        let explainer = Explainer {
            policy,
            settings: Settings {
                owner_kinds: self.owner_kind,
                excluded_namespaces: self.exclude_namespace,
                ..Settings::default()
            },
            learned: Learned::from(&manifests),
            users: users::Users::new(&manifests, self.namespace.as_deref().unwrap_or("default")),
            namespace: self.namespace.as_deref(),
            user: User {
                name: self.user.as_deref().unwrap_or(""),
                pod: self.as_pod.as_deref().map(|name| (name, Facts::NO_UID)),
            },
            format: self.output,
        };
        for warning in explainer.policy.rules.iter().flat_map(|rule| explainer.learned.misspellings(rule)) {
            terminal::tell(format_args!("warning: {warning}"));
        }
        let outcomes = manifests::map_deep(&manifests, |manifest| explainer.explain(manifest));
        let outcomes = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
        let outcomes = Vec::from_iter(outcomes.into_iter().flatten());
        print::outcomes(&mut terminal::stdout(), &outcomes, self.output)?;
        // Last, where a long report does not push them off the screen.
        warn();
        Ok(ExitCode::from(u8::from(outcomes.iter().any(|outcome| outcome.decision.is_denied()))))
    }
}
