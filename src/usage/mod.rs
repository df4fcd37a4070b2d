//! What the workloads of a namespace use. It is pure, and the last check, the Anchor controller and the
//! commands all ask it.
//!
//! It errs on the side of "in use": a wrong yes costs a leftover, and a wrong no an outage.

mod references;
mod target;
#[cfg(test)]
mod tests;
mod users;

pub use target::{Target, UsedKind, kustomize_hash};
pub use users::{User, is_storage, is_user};

use std::collections::{BTreeMap, HashMap};

use kube::core::{Selector, SelectorExt};

use crate::{kinds::Kind, object::Object};
use references::Reference;

type Labels = BTreeMap<String, String>;

/// Far above what Kubernetes' own limit of 3,000 pods in a namespace comes to.
const MOST_BYTES: usize = 16 << 20;
const BYTES_PER_KEY: usize = 128;
const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// The names and labels that the added objects refer to. It keeps nothing else of them.
#[derive(Debug, Default)]
pub struct Usage {
    users: Vec<User>,
    /// The values are places in `users`.
    named: HashMap<(UsedKind, String), Vec<usize>>,
    /// By kustomize's hash, each word that ends in it.
    mentioned: HashMap<String, BTreeMap<String, Vec<usize>>>,
    /// By a claim's name up to its ordinal.
    claim_templates: HashMap<String, Vec<usize>>,
    pod_labels: HashMap<Labels, Vec<usize>>,
    /// About how much memory all that takes.
    bytes: usize,
}

impl Usage {
    /// Takes in what this object uses. A Pod or Job that has finished uses nothing. After an error nothing
    /// may count as unused.
    pub fn add(&mut self, kind: &Kind, object: &Object) -> serde_json::Result<()> {
        if users::has_finished(kind, object) {
            return Ok(());
        }
        let place = self.users.len();
        self.users.push(User::new(kind, object.name(), object.references()));
        self.bytes += BYTES_PER_KEY + object.name().len();
        references::each(kind, object, &mut |reference| {
            if self.bytes > MOST_BYTES {
                return;
            }
            let key_bytes = match &reference {
                Reference::Name(_, text) | Reference::Mention { word: text, .. } => text.len(),
                Reference::ClaimTemplate(name) => name.len() + object.name().len(),
                Reference::PodLabels(labels) => {
                    labels.iter().map(|(key, value)| BYTES_PER_KEY + key.len() + value.len()).sum()
                }
            };
            let users = match reference {
                Reference::Name(kind, name) => self.named.entry((kind, name.into())).or_default(),
                Reference::Mention { word, hash } => {
                    self.mentioned.entry(hash.into()).or_default().entry(word.into()).or_default()
                }
                Reference::ClaimTemplate(name) => {
                    self.claim_templates.entry(format!("{name}-{}", object.name())).or_default()
                }
                Reference::PodLabels(labels) => self.pod_labels.entry(labels).or_default(),
            };
            if users.last() != Some(&place) {
                self.bytes += if users.is_empty() { BYTES_PER_KEY + key_bytes } else { size_of::<usize>() };
                users.push(place);
            }
        })?;
        if self.bytes > MOST_BYTES {
            return Err(serde::de::Error::custom("the namespace's workloads name too many objects"));
        }
        Ok(())
    }

    /// Who uses the target. Workloads come before their revisions, and those before Jobs and Pods.
    pub fn users_of(&self, target: &Target) -> Vec<&User> {
        let mut users: Vec<_> = self.places(target).into_iter().map(|place| &self.users[place]).collect();
        users.sort();
        users.dedup();
        users
    }

    /// The first of `users_of`.
    pub fn user_of(&self, target: &Target) -> Option<&User> {
        self.places(target).into_iter().map(|place| &self.users[place]).min()
    }

    fn places(&self, target: &Target) -> Vec<usize> {
        let name = &target.name;
        if let Some(selector) = &target.selector {
            return self.selected_by(selector);
        }
        let named = self.named.get(&(target.kind, name.clone()));
        let words = kustomize_hash(name).and_then(|hash| self.mentioned.get(hash)).into_iter().flatten();
        let mentioned = words.filter(|(word, _)| word.ends_with(name)).map(|(_, places)| places);
        let template = without_ordinal(name).filter(|_| target.kind == UsedKind::Claim);
        let templated = template.and_then(|template| self.claim_templates.get(template));
        named.into_iter().chain(mentioned).chain(templated).flatten().copied().collect()
    }

    fn selected_by(&self, written: &target::LabelSelector) -> Vec<usize> {
        // One that cannot be understood selects everything.
        let selector = Selector::try_from(written.clone()).unwrap_or_default();
        let mut places = Vec::new();
        for (labels, users) in &self.pod_labels {
            let is_selected = selector.matches(labels);
            // Its controller adds the pod's name, and a database's agent its role. Scaling down must not free such a Service.
            let is_its_set =
                |user: &User| user.kind == "StatefulSet" && lacks_only_labels(written, labels, user);
            places.extend(users.iter().filter(|place| is_selected || is_its_set(&self.users[**place])));
        }
        places
    }

    /// A workload whose pods the target would select if they got further labels.
    pub fn near_user_of(&self, target: &Target) -> Option<&User> {
        let selector = target.selector.as_ref()?;
        let all = self
            .pod_labels
            .iter()
            .flat_map(|(labels, users)| users.iter().map(move |place| (labels, &self.users[*place])));
        all.filter(|(labels, user)| lacks_only_labels(selector, labels, user)).map(|(_, user)| user).min()
    }
}

/// Whether the template has some of the selector's labels, and contradicts none.
fn lacks_only_labels(selector: &target::LabelSelector, template: &Labels, user: &User) -> bool {
    let agrees = |(key, value): (&String, &String)| match template.get(key) {
        None if key == POD_NAME => Some(without_ordinal(value) == Some(&user.name)),
        found => found.map(|found| found == value),
    };
    selector.match_labels.iter().flatten().filter_map(agrees).min() == Some(true)
}

fn without_ordinal(name: &str) -> Option<&str> {
    name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map(|(rest, _)| rest)
}
