//! Where a user runs the tools: a folder, and a kubeconfig for one namespace of a sandbox.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::support::*;

/// A developer's own settings, which could change what a tool does or aim it at another cluster.
const SETTINGS: [&str; 6] = ["TF_", "TOFU_", "KUBE_", "KUBECTL_", "HELM_", "FLUX_"];

static DEPLOYERS: LazyLock<String> =
    LazyLock::new(|| run(Command::new(repository("scripts/tools")).arg("deployers"), "").success());

/// A program of the set `deployers`.
pub fn deployer(name: &str) -> PathBuf {
    env::split_paths(DEPLOYERS.trim()).map(|folder| folder.join(name)).find(|it| it.is_file()).unwrap()
}

#[derive(Clone, Copy, Debug)]
pub enum User {
    Person,
    Account,
}

pub struct Workplace<'a> {
    /// Sets the scene and looks at the result, whoever runs the tools.
    pub admin: Session<'a>,
    pub user: User,
    home: TempDir,
}

impl<'a> Workplace<'a> {
    pub fn new(admin: Session<'a>, user: User) -> Self {
        let mut config = admin.kubectl(&["config", "view", "--flatten", "--minify", "-o=json"]).json();
        config["contexts"][0]["context"]["namespace"] = json!(admin.namespace);
        if let User::Account = user {
            config["users"][0]["user"] = json!({"token": pipeline_token(&admin)});
        }
        let place = Workplace { home: tempfile::tempdir_in(admin.sandbox.dir()).unwrap(), admin, user };
        place.write("kubeconfig", &config.to_string());
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        crate::common::write_file(&self.path(name), text);
    }

    /// `program` is kubectl, helm or a deployer.
    pub fn run(&self, program: &str, args: &[&str], stdin: &str) -> Output {
        let program = if matches!(program, "kubectl" | "helm") { program.into() } else { deployer(program) };
        let mut command = self.admin.sandbox.command(program);
        for (name, _) in env::vars_os() {
            if SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("HOME", self.home.path()).env("XDG_CONFIG_HOME", self.home.path());
        command.env("KUBECONFIG", self.path("kubeconfig")).env("CHECKPOINT_DISABLE", "1");
        // Less garbage collection in these short-lived Go programs saves OpenTofu a fifth of its CPU time.
        command.env("GOGC", "500");
        run(command.args(args).current_dir(&self.home), stdin)
    }
}

/// Of a ServiceAccount that may do anything in its namespace, and read CRDs, as OpenTofu has to.
fn pipeline_token(admin: &Session) -> String {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let name = format!("pipeline-of-{}", admin.namespace);
    let crds = json!({"apiGroups": ["*"], "resources": ["customresourcedefinitions"], "verbs": ["list"]});
    admin.create(&cluster_role(&name).with(json!({"rules": [crds]})));
    admin.create(&object(RBAC, "ClusterRoleBinding", &name).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": admin.user_name("pipeline")}],
    })));
    let account = admin.new_account("pipeline", &["*"]);
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?limit=1";
    eventually("the right to list CRDs", || account.request("GET", path, "", "").is_success());
    admin.kubectl(&["create", "token", "pipeline"]).success().trim().into()
}

/// The manifests as one YAML stream.
pub fn stream(manifests: &[Value]) -> String {
    manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect()
}

/// Insists that a tool succeeded without a warning, and returns stdout.
#[track_caller]
pub fn quiet(output: Output) -> String {
    let stdout = output.success();
    assert_eq!(output.stderr, "", "{} warned", output.command);
    stdout
}

/// What a diff tool found, if anything. `code` is how it tells a difference from an error.
#[track_caller]
pub fn difference(output: Output, code: i32) -> Option<String> {
    if output.code == Some(code) {
        return Some(output.stdout + &output.stderr);
    }
    quiet(output);
    None
}
