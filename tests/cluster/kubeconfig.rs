//! `$KUBECONFIG` is read as kubectl reads it.

use crate::support::*;

#[test]
fn a_listed_file_that_does_not_exist_is_passed_over_unless_it_is_the_only_one() {
    let ns = Sandbox::shared().namespace("kubeconfig");
    let scan = |files: &[&str]| {
        let list = std::env::join_paths(files.iter().map(|name| ns.sandbox.dir().join(name))).unwrap();
        let mut command = ns.sandbox.command(env!("CARGO_BIN_EXE_ownerstamp"));
        run(command.env("KUBECONFIG", list).args(["scan", "-n", &ns.namespace]), "")
    };
    scan(&["missing", "kubeconfig", "missing"]).success();
    assert!(scan(&["missing"]).failure().contains("no cluster to ask"));
}
