//! CloudNativePG can be told to pass on the metadata of a Cluster. After a restore it takes back only claims that
//! have no ownerReference.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn a_restored_claim_with_its_clusters_metadata_is_free_to_be_taken_back() {
    let user = Sandbox::shared().namespace("cnpg");
    let cluster = tied(&user, widget("db"));
    let operator = Operator::new(&user, "cnpg-manager");
    let inherited = metadata_of(&cluster);
    let desired = claim("db-1").with(inherited.clone()).controlled_by(&cluster);
    let plan = |live: &Value| (!covers(live, &desired)).then(|| Update::MergePatch(desired.clone()));
    let original = operator.converge(&desired, plan);
    assert_eq!(original.owners(), ["Widget/db"]);
    user.delete(&original);
    user.assert_goes(&original);

    let restored = super::velero::restore(&Operator::new(&user, "velero"), &original);

    restored.assert_unowned();
    let taken_back = operator.converge(&desired, plan);
    assert_eq!(taken_back.owners(), ["Widget/db"]);
    user.assert_stay(&[&restored]);
    assert_cleaned_up(&user, &[&cluster, &taken_back]);
}
