//! `scripts/tools` on a machine without a real conda, against a local copy of the makers' sites.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::{env, fs, thread};

use tempfile::TempDir;

use super::*;

const TOOLS: [&str; 5] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm"];
const DEPLOYERS: [&str; 5] = ["helm3", "kustomize", "flux", "tofu", "terraform-provider-kubernetes"];
const BASICS: &str = "bash chmod cp curl dirname gzip ln mkdir mktemp mv realpath rm sha256sum tar uname";
const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

struct Machine {
    root: TempDir,
    site_url: String,
}

impl Machine {
    fn new() -> Machine {
        let root = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let machine = Machine { site_url: serve(root.path().join("site")), root };
        fs::create_dir(machine.path("basics")).unwrap();
        for name in BASICS.split(' ') {
            let folders = env::var_os("PATH").unwrap();
            let program = env::split_paths(&folders).map(|it| it.join(name)).find(|it| it.is_file()).unwrap();
            symlink(program, machine.path("basics").join(name)).unwrap();
        }

        machine.write("site/stable-1.34.txt", "v1.34.9");
        for tool in &TOOLS[1..4] {
            let file = release_file(tool);
            machine.write(&file, &fake_program(tool));
            machine.write(&format!("{file}.sha256"), &machine.checksum_line(&file)[..64]);
        }
        let (etcd, helm, prometheus) = (pinned("etcd"), pinned("helm"), pinned("prometheus"));
        let name = format!("etcd-{etcd}-linux-{ARCH}");
        machine.publish(&format!("site/{etcd}"), &name, &name, "etcd", "SHA256SUMS");
        let name = format!("helm-{helm}-linux-{ARCH}");
        machine.publish("site", &name, &format!("linux-{ARCH}"), "helm", &format!("{name}.tar.gz.sha256sum"));
        let name = format!("prometheus-{prometheus}.linux-{ARCH}");
        machine.publish(&format!("site/v{prometheus}"), &name, &name, "prometheus", "sha256sums.txt");
        machine
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn checksum_line(&self, path: &str) -> String {
        let (folder, file) = path.rsplit_once('/').unwrap();
        stdout(Command::new("sha256sum").arg(file).current_dir(self.path(folder)))
    }

    /// Puts `FOLDER/NAME.tar.gz`, which holds `INNER/PROGRAM`, beside a list of checksums.
    fn publish(&self, folder: &str, name: &str, inner: &str, program: &str, sums: &str) {
        let archive = format!("{folder}/{name}.tar.gz");
        self.write(&format!("{inner}/{program}"), &fake_program(program));
        fs::create_dir_all(self.path(folder)).unwrap();
        stdout(Command::new("tar").args(["czf", &archive, inner]).current_dir(&self.root));
        let other = format!("{}  another.tar.gz\n", "0".repeat(64));
        self.write(&format!("{folder}/{sums}"), &format!("{other}{}{other}", self.checksum_line(&archive)));
    }

    fn tools(&self) -> Command {
        let mut command = Command::new(repository("scripts/tools"));
        command.env_clear().env("HOME", self.path("home"));
        command.env("PATH", env::join_paths([self.path("own"), self.path("basics")]).unwrap());
        for maker in ["KUBERNETES", "ETCD", "HELM", "PROMETHEUS"] {
            command.env(format!("{maker}_RELEASES"), &self.site_url);
        }
        command
    }

    fn cache_entries(&self) -> usize {
        fs::read_dir(self.path("home/.cache/ownerstamp")).unwrap().count()
    }
}

fn release_file(tool: &str) -> String {
    format!("site/v1.34.9/bin/linux/{ARCH}/{tool}")
}

fn fake_program(name: &str) -> String {
    format!("#!/bin/sh\necho {name}\n")
}

/// The release that the script asks for.
fn pinned(program: &str) -> String {
    let script = fs::read_to_string(repository("scripts/tools")).unwrap();
    let prefix = format!("{program}_release=");
    script.split_whitespace().find_map(|word| word.strip_prefix(&prefix)).unwrap().into()
}

/// Serves a folder on loopback, and returns its URL.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])) {
                Ok(body) => (200, body),
                Err(_) => (404, Vec::new()),
            };
            write!(stream, "HTTP/1.0 {status} -\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[track_caller]
fn assert_holds(prefix: &str, programs: &[&str]) {
    for program in programs {
        assert_eq!(stdout(&mut Command::new(Path::new(prefix.trim()).join(program))).trim(), *program);
    }
}

#[test]
fn the_makers_releases_are_downloaded_once() {
    let machine = Machine::new();
    let prefix = stdout(&mut machine.tools());
    assert_holds(&prefix, &TOOLS);
    assert_holds(&stdout(machine.tools().arg("prometheus")), &["prometheus"]);

    fs::remove_dir_all(machine.path("site")).unwrap();
    assert_eq!(stdout(&mut machine.tools()), prefix);
}

#[test]
fn a_download_with_a_wrong_checksum_installs_nothing() {
    let helm = format!("site/helm-{}-linux-{ARCH}.tar.gz", pinned("helm"));
    for file in [release_file("kubectl"), helm] {
        let machine = Machine::new();
        machine.write(&file, "damaged");
        assert_refuses(&mut machine.tools(), "wrong checksum");
        assert_eq!(machine.cache_entries(), 0);
    }
}

#[test]
fn a_download_without_a_checksum_installs_nothing() {
    let machine = Machine::new();
    let sum = format!("{}.sha256", release_file("kubectl"));
    machine.write(&sum, "");
    assert_refuses(&mut machine.tools(), "no checksum for kubectl");
    fs::remove_file(machine.path(&sum)).unwrap();
    assert_refuses(&mut machine.tools(), "kubectl.sha256");
    assert_eq!(machine.cache_entries(), 0);
}

#[test]
fn an_unknown_or_malformed_version_is_named() {
    let machine = Machine::new();
    assert_refuses(machine.tools().env("KUBERNETES_VERSION", "1.99"), "stable-1.99.txt");
    assert_refuses(machine.tools().env("KUBERNETES_VERSION", "../latest"), "write it as 1.30");
}

#[test]
fn installs_at_the_same_time_all_get_a_whole_set() {
    let machine = Machine::new();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_holds(&stdout(&mut machine.tools()), &TOOLS));
        }
    });
}

#[test]
fn path_is_used_only_if_it_has_all_five_and_no_version_is_asked_for() {
    let machine = Machine::new();

    machine.write("own/kubectl", "");
    assert_holds(&stdout(&mut machine.tools()), &TOOLS);

    for tool in TOOLS {
        machine.write(&format!("own/{tool}"), "");
    }
    assert_eq!(Path::new(stdout(&mut machine.tools()).trim()), machine.path("own").canonicalize().unwrap());
    assert_holds(&stdout(machine.tools().env("KUBERNETES_VERSION", "1.34")), &TOOLS);
}

#[test]
fn without_conda_the_deployers_have_to_be_on_path() {
    let machine = Machine::new();
    for program in &DEPLOYERS[1..] {
        machine.write(&format!("own/{program}"), &fake_program(program));
    }
    let needed = format!("micromamba, mamba or conda, or put all of these on PATH: {}", DEPLOYERS.join(" "));
    assert_refuses(machine.tools().arg("deployers"), &needed);
    assert_eq!(machine.cache_entries(), 0);

    machine.write("own/helm3", &fake_program("helm3"));
    assert_holds(&stdout(machine.tools().arg("deployers")), &DEPLOYERS);
}

#[test]
fn the_deployers_from_conda_are_in_one_folder_and_hide_no_helm() {
    let machine = Machine::new();
    let provider =
        "plugins/local.test/maker/kubernetes/3.0.0/linux_amd64/terraform-provider-kubernetes_v3.0.0";
    let files = ["bin/helm", "bin/kustomize", "bin/flux", "bin/tofu", provider];
    for (file, program) in files.iter().zip(DEPLOYERS) {
        machine.write(&format!("home/packages/{file}"), &fake_program(program));
    }
    let conda = "#!/bin/sh\nuntil [ \"$1\" = --prefix ]; do shift; done\ncp -R \"$HOME/packages\" \"$2\"\n";
    machine.write("own/micromamba", conda);

    let prefix = stdout(machine.tools().arg("deployers"));
    assert_holds(&prefix, &DEPLOYERS);
    assert!(!Path::new(prefix.trim()).join("helm").exists());
}
