//! The requests that fail while ownerstamp is down whatever the policy says: those that bear on an existing tie.

use super::condition::{
    Condition::{self, Contains, Equal, Has, Lists, Matches, ReferenceIsOn, ReferenceWasSent},
    Root::{self, New, Old, Reference, Request},
};
use crate::{
    decide::{COLLECTORS, control_plane_users, ttl_controllers},
    kinds::Catalog,
    names,
    object::{
        KEEP_MARKERS, KeepMarker,
        Place::{Annotation, Label},
    },
};

/// A create or update that is any of our business.
pub(super) fn is_in_scope() -> Condition {
    let is_terminating = Condition::all([!Condition::IsCreate, Has(Old.metadata("deletionTimestamp"))]);
    Condition::all([!Request.at(&["userInfo", "username"]).is_among(control_plane_users()), !is_terminating])
}

/// About the reference at hand, on that object.
pub(super) fn is_ours(side: Root) -> Condition {
    let field = |key| Reference.at(&[key]);
    let is_labelled = Condition::all([
        Equal(side.entry(Label, names::OWNER_KIND), field("kind")),
        Equal(side.entry(Label, names::OWNER_NAME), field("name")),
    ]);
    let is_direct = Condition::all([
        !field("controller").is(true),
        !field("blockOwnerDeletion").is(true),
        Condition::any([Contains(side.entry(Annotation, names::STAMPED), field("uid")), is_labelled]),
    ]);
    Condition::any([Matches(field("apiVersion"), format!("^{}", regex::escape(names::PREFIX))), is_direct])
}

pub(super) fn has_keep_marker(side: Root) -> Condition {
    has_marker(side, |_| true)
}

fn has_marker(side: Root, chosen: impl Fn(&KeepMarker) -> bool) -> Condition {
    let markers = KEEP_MARKERS.iter().filter(|it| chosen(it));
    Condition::any(markers.map(|it| Matches(side.entry(it.place, it.key), format!("(?i){}", it.pattern))))
}

/// A create that brings a tie along, or an update that changes or removes one. It sees the object with our
/// stamps, so a reference that the webhook has just added or put back does not count.
pub(super) fn changes_a_tie() -> Condition {
    let brings_one = Condition::any_reference(New, Condition::all([ReferenceWasSent, is_ours(New)]));
    let keys = names::TIE_DECLARATIONS.into_iter().chain([names::STAMPED]);
    let changes_it = Condition::any(keys.map(|key| New.entry(Annotation, key).changes()).chain([
        !ReferenceIsOn(New),
        has_marker(New, |it| !it.only_stops_pruning()),
        Condition::all([
            has_marker(New, KeepMarker::only_stops_pruning),
            !Has(New.entry(Annotation, names::DELETE_WHEN)),
        ]),
        Matches(New.entry(Label, names::MANAGED), "(?i)^false$".into()),
    ]));
    let changes_one = Condition::any_reference(Old, Condition::all([is_ours(Old), changes_it]));
    Condition::all([Condition::by_operation(brings_one, changes_one), is_in_scope()])
}

/// A delete that leaves the dependents, in the API server's order of precedence.
pub(super) fn orphans(catalog: &Catalog) -> Condition {
    let option = |key| Request.at(&["options", key]);
    let has_finalizer = |name| Lists(Old.metadata("finalizers"), name);
    let by_default = Condition::all([
        Condition::is_kind(catalog.kinds().map(|kind| &**kind).filter(|kind| kind.orphans_by_default())),
        !has_finalizer("foregroundDeletion"),
    ]);
    let by_object = Condition::any([has_finalizer(names::ORPHAN_FINALIZER), by_default]);
    let by_policy = Condition::any([
        option("propagationPolicy").is("Orphan"),
        Condition::all([!Has(option("propagationPolicy")), by_object]),
    ]);
    let by_options = Condition::any([
        option("orphanDependents").is(true),
        Condition::all([!Has(option("orphanDependents")), by_policy]),
    ]);
    Condition::all([!Condition::IsCreate, by_options])
}

/// The garbage collector's delete of an object whose references are all ours, or that was freed after the
/// collector read it. The chart's `last-check.yaml` has the first for the policy that stands in. Also the
/// delete of a Job by a TTL of ours.
pub(super) fn is_collected() -> Condition {
    let user = || Request.at(&["userInfo", "username"]);
    let was_freed = Condition::all([user().is(COLLECTORS[0]), Has(Old.entry(Annotation, names::STAMPED))]);
    let by_references = Condition::all([
        user().is_among(COLLECTORS),
        Condition::any([Condition::any_reference(Old, Condition::TRUE), was_freed]),
        !Condition::any_reference(Old, !is_ours(Old)),
    ]);
    let by_ttl = Condition::all([
        user().is_among(ttl_controllers()),
        Matches(Old.entry(Annotation, names::STAMPED), r#""ttl":"#.into()),
    ]);
    // Where all controllers share one identity, the preconditions tell these from the namespace controller.
    Condition::all([Has(Request.at(&["options", "preconditions"])), Condition::any([by_references, by_ttl])])
}
