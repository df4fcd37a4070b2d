//! Telling our owner references from others', and writing the list.

use std::collections::{HashMap, HashSet};

use super::{Edits, Record, context::Context};
use crate::{anchor, object::OwnerReference};

/// Whether a reference on the new or the old object is ours.
///
/// The record that a client sends has no say over what is stored. It only exposes a reference
/// that came along with a copy, whose UID may be stale and would delete the object at once.
pub(super) fn is_ours(context: &Context, reference: &OwnerReference) -> bool {
    let claims = |record: &Option<Record>| record.as_ref().is_some_and(|record| record.claims(reference));
    let is_stored = || {
        context
            .request
            .old()
            .is_some_and(|old| old.references().iter().any(|stored| stored.uid == reference.uid))
    };
    anchor::is_reference(reference) || claims(&context.stored) || (claims(&context.sent) && !is_stored())
}

/// Our references on the old object.
pub(super) fn held(context: &Context) -> Vec<OwnerReference> {
    let stored = context.request.old().map_or(&[][..], |old| old.references());
    stored.iter().filter(|reference| is_ours(context, reference)).cloned().collect()
}

/// Makes `ours` the object's only references of ours, and leaves all others as they were sent.
pub(super) fn write(context: &Context, ours: &[OwnerReference], edits: &mut Edits) {
    let sent = context.new.object.references();
    let is_wanted = |reference: &OwnerReference| ours.iter().any(|wanted| wanted.uid == reference.uid);
    let mut list: Vec<_> =
        sent.iter().filter(|sent| is_wanted(sent) || !is_ours(context, sent)).cloned().collect();
    let present: HashSet<_> = sent.iter().map(|reference| &reference.uid).collect();
    list.extend(ours.iter().filter(|reference| !present.contains(&reference.uid)).cloned());
    if list == sent {
        return;
    }
    // Where the cluster enforces it, even a change of order needs the requester's right to delete.
    if let Some(old) = context.request.old() {
        let places: HashMap<_, _> =
            old.references().iter().enumerate().map(|(place, old)| (&old.uid, place)).collect();
        list.sort_by_key(|reference| places.get(&reference.uid).copied().unwrap_or(usize::MAX));
    }
    edits.references = Some(list);
}
