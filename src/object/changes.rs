//! Whether and when an object was deployed: changed outside its metadata and status.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Json, Object, Text,
    authorship::{CONTROLLER_MANAGER, ManagedFields},
};
use crate::{kinds::Kind, values::digest};

/// What `managedFields` shows of an object's last deploy.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LastChange {
    /// It can be too late, since an entry has one time for all that its manager wrote.
    pub at: Option<Timestamp>,
    /// A digest of which fields have a manager. It holds no value.
    pub fields: Option<String>,
}

const NOT_CONTENT: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];
const REPLICAS: &str = r#""f:replicas":{}"#;
const ONLY_REPLICAS: &str = r#"{"f:replicas":{}}"#;

fn entries<'a>(json: Option<Json<'a>>) -> BTreeMap<Text<'a>, Json<'a>> {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

impl<'a> ManagedFields<'a> {
    fn content(&self) -> impl Iterator<Item = (Text<'a>, Json<'a>)> + use<'a> {
        let fields = entries(self.fields.filter(|_| &*self.subresource != "status"));
        fields.into_iter().filter(|(key, fields)| {
            (&**key, fields.get()) != ("f:spec", "{}")
                && key.strip_prefix("f:").is_some_and(|key| !NOT_CONTENT.contains(&key))
        })
    }

    fn only_scales(&self) -> bool {
        &*self.subresource == "scale" || self.content().all(|(_, fields)| fields.get() == ONLY_REPLICAS)
    }

    fn time(&self) -> Option<Timestamp> {
        self.time.as_deref()?.parse().ok()
    }
}

impl Object<'_> {
    pub fn last_change(&self) -> LastChange {
        let writers = self.managers().filter(|entry| entry.content().next().is_some());
        // Binding a claim and scaling a workload remove nothing, although they change who manages what.
        let by_users =
            self.managers().filter(|entry| &*entry.manager != CONTROLLER_MANAGER && !entry.only_scales());
        let fields: BTreeSet<_> = (by_users.flat_map(ManagedFields::content))
            .map(|(key, fields)| {
                format!("{}={}", &*key, fields.get().replacen(REPLICAS, "", 1).replace(',', ""))
            })
            .collect();
        LastChange {
            at: writers.filter_map(ManagedFields::time).max(),
            fields: self.tracks_its_writers().then(|| digest(&String::from_iter(fields), 8)),
        }
    }

    /// When a workload was created, or last changed other than by scaling.
    pub fn last_deployed(&self) -> Option<Timestamp> {
        let deploys = self.managers().filter(|entry| !entry.only_scales());
        deploys.filter_map(ManagedFields::time).chain(self.created()).max()
    }

    /// A CronJob's Jobs come by themselves.
    pub fn counts_as_deployed(&self, kind: &Kind) -> bool {
        !(kind.is("batch", "Job") && self.is_controlled())
    }

    pub fn differs_in_content(&self, other: &Object) -> bool {
        !self.content().eq(other.content())
    }

    /// As `differs_in_content`, but another number of replicas makes no difference.
    pub fn differs_beyond_scaling(&self, other: &Object) -> bool {
        let [mut spec, mut other_spec] = [self.at(&["spec"]), other.at(&["spec"])].map(entries);
        spec.remove("replicas");
        other_spec.remove("replicas");
        let is_other = |(key, _): &(&str, Json)| *key != "spec";
        spec != other_spec || !self.content().filter(is_other).eq(other.content().filter(is_other))
    }

    fn content(&self) -> impl Iterator<Item = (&str, Json<'_>)> {
        self.fields().filter(|(key, _)| !NOT_CONTENT.contains(key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn metadata_and_status_are_no_change_and_scaling_is_no_deploy() {
        let entry = |day: u8, subresource: &str, fields| json!({"time": format!("2027-01-0{day}T00:00:00Z"), "subresource": subresource, "fieldsV1": fields});
        let entries = [
            entry(1, "", json!({"f:spec": {"f:template": {}}, "f:metadata": {}})),
            entry(2, "", json!({"f:spec": {"f:replicas": {}}})),
            entry(3, "scale", json!({"f:spec": {"f:replicas": {}}})),
            entry(4, "", json!({"f:metadata": {"f:labels": {}}})),
            entry(5, "status", json!({"f:status": {}, "f:spec": {}})),
        ];
        let json = json!({"metadata": {"managedFields": entries}}).to_string();
        let object = Object::parse(&json).unwrap();
        assert_eq!(object.last_change().at.unwrap().to_string(), "2027-01-03T00:00:00Z");
        assert_eq!(object.last_deployed().unwrap().to_string(), "2027-01-01T00:00:00Z");
    }
}
