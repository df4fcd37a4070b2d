//! Who uses an object, for the commands that show it. Each namespace is read once, when it is first asked about.

use std::collections::{HashMap, hash_map::Entry};

use tokio::sync::Mutex;

use crate::{
    inventory::{Failure, Gap, Query, Survey},
    kinds::Kind,
    object::Object,
    settings::Settings,
    usage::{self, Target, Usage, UsedKind, User},
};

type Reading = (Usage, Vec<Gap>);

pub struct Users<'a> {
    survey: &'a Survey,
    settings: &'a Settings,
    /// By namespace, and under `None` for what storage uses.
    read: Mutex<HashMap<Option<String>, Reading>>,
}

#[derive(Default)]
pub struct Found {
    pub users: Vec<User>,
    /// Where more users may be.
    pub gaps: Vec<Gap>,
}

impl<'a> Users<'a> {
    pub fn new(survey: &'a Survey, settings: &'a Settings) -> Self {
        Self { survey, settings, read: Mutex::default() }
    }

    pub async fn of(&self, namespace: &str, target: &Target) -> Result<Found, Failure> {
        let (mut found, mut read) = (Found::default(), self.read.lock().await);
        let storage = (target.kind == UsedKind::Secret).then_some(None);
        for place in [Some(namespace.to_owned())].into_iter().chain(storage) {
            let (usage, gaps) = match read.entry(place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let reading = self.list(unknown.key().as_deref()).await?;
                    unknown.insert(reading)
                }
            };
            found.users.extend(usage.users_of(target).into_iter().cloned());
            found.gaps.extend(gaps.iter().cloned());
        }
        Ok(found)
    }

    async fn list(&self, namespace: Option<&str>) -> Result<Reading, Failure> {
        let can_use = |kind: &Kind| match namespace {
            Some(_) => usage::is_user(kind, self.settings),
            None => usage::is_storage(kind),
        };
        let query = Query { namespace, whole: true, ..Query::default() };
        let (mut usage, mut gaps) = (Usage::default(), Vec::new());
        // Not by `Survey::list`, which would take over the progress bar.
        for kind in self.survey.kinds(namespace).filter(|kind| can_use(kind)) {
            let mut fault = None;
            let add = |object: &Object, _: &str| fault = usage.add(kind, object).err().or(fault.take());
            let listed = self.survey.remote.list(kind, query, add).await;
            if let Some(failure) = listed.err().or(fault.map(Failure::from)) {
                gaps.push(Gap::new(kind.resource_name(), &failure.survive()?));
            }
        }
        Ok((usage, gaps))
    }
}
