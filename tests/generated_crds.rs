//! The chart's CRDs follow the Rust types. `UPDATE=1 cargo test --test generated_crds` rewrites them.

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/ownerstamp/generated/anchors.yaml");

#[test]
fn the_charts_crds_are_those_of_the_rust_types() {
    let yaml = serde_saphyr::to_string_multiple(&ownerstamp::anchor::crds()).unwrap();
    let generated = format!("# Generated from src/anchor by tests/generated_crds.rs.\n{yaml}");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(PATH, &generated).unwrap();
    }
    assert_eq!(std::fs::read_to_string(PATH).unwrap(), generated, "run this test with UPDATE=1");
}
