//! The examples of `docs/existing-clusters.md` and `docs/cli.md`. They act on a whole cluster, so they are
//! steps of the story in `install.rs`.

use regex::bytes::Regex;

use super::*;

/// The namespaces that the examples name.
pub struct Cluster<'a> {
    shop: Session<'a>,
    kubeflow: Session<'a>,
}

impl<'a> Cluster<'a> {
    /// With too much history and a dead route in `shop`, and unstamped objects in `kubeflow`.
    pub fn with_leftovers(sandbox: &'a Sandbox) -> Self {
        let [shop, kubeflow] = ["shop", "kubeflow"].map(|name| sandbox.admin().within(name));
        for user in [&shop, &kubeflow] {
            user.create(&user.namespace_object());
        }
        shop.upgrade_through(&shop.create(&deployment("web")), &[0, 1, 2, 3]);
        shop.create(&virtual_service("dead", &["removed"]));
        kubeflow.roll_out(&kubeflow.create(&deployment("argo-ui")));
        kubeflow.create(&virtual_service("external", &["example.com"]));
        Cluster { shop, kubeflow }
    }

    #[track_caller]
    fn run(&self, command: &str) -> String {
        follow(&self.shop, command).success()
    }

    pub fn scan(&self) {
        self.shop.sandbox.write("new.yaml", "presets: [routes]");
        let [all, on_trial, in_ci] = lines(&example("docs/cli.md", "Usage: ownerstamp scan"));
        assert_says(&self.run(&all), &["old-history", "dead-route"]);
        for command in [on_trial, example("docs/existing-clusters.md", "--policy new.yaml")] {
            assert_says(&self.run(&command), &["preset:routes", "shop/removed"]);
        }

        let [failing, names] = lines(&example("docs/existing-clusters.md", "--fail-on"));
        for command in [in_ci, failing] {
            let output = follow(&self.shop, &command);
            assert_eq!(output.code, Some(1), "{output:?}");
            let report: Value = serde_json::from_str(&output.stdout).unwrap();
            for key in ["findings", "rules", "notScanned", "scanned", "totals"] {
                assert!(report.get(key).is_some(), "{key} not in {report}");
            }
        }
        assert_eq!(self.run(&names), "virtualservice.networking.istio.io/dead\n");
    }

    pub fn adopt_one_namespace(&self) {
        let [preview, built_in, custom] = lines(&example("docs/cli.md", "Usage: ownerstamp adopt"));
        let objects = [deployment("argo-ui"), virtual_service("external", &[])];
        let stamped = || objects.each_ref().map(|it| self.kubeflow.read(it).is_stamped());

        assert_says(&self.run(&preview), &["web", "argo-ui"]);
        assert_eq!(stamped(), [false, false]);
        self.run(&built_in);
        assert_eq!(stamped(), [true, false]);
        self.run(&custom);
        assert_eq!(stamped(), [true, true]);
    }

    pub fn adopt_all_and_release_all(&self) {
        let [scan, preview, adopt, tree, release] = lines(&example("docs/existing-clusters.md", "adopt -A"));
        let web = || self.shop.read(&deployment("web"));

        assert_says(&self.run(&scan), &["old-history", "ownerstamp adopt"]);
        assert_says(&self.run(&preview), &["web"]);
        web().assert_unstamped();
        self.run(&adopt);
        eventually_eq("the oldest ReplicaSet to go", 3, || self.shop.revisions().len());
        assert_says(&self.run(&tree), &["ReplicaSet shop/web-"]);
        self.run(&release);
        assert_eq!((web().label(MANAGED), web().history_limit()), (Some("false"), Some(2)));
    }

    /// Needs the `routes` preset in force.
    pub fn tree(&self) {
        let user = &self.kubeflow;
        let service = user.create(&service("argo-ui"));
        let route =
            user.new_account("istio-pilot", &["create"]).create(&virtual_service("argo-ui", &["argo-ui"]));
        user.await_anchor(&route, "Bound");
        user.create(&secret("a").owned_by(&route));
        user.create(&secret("b").owned_by(&route).owned_by(&service));

        let [of_deployment, of_route] = lines(&example("docs/cli.md", "Usage: ownerstamp tree"));
        assert_says(&self.run(&of_deployment), &["ReplicaSet kubeflow/argo-ui-"]);
        let digest = Regex::new("(?-u)[0-9a-f]{20}").unwrap();
        let masked =
            |text: String| String::from_utf8(digest.replace(text.as_bytes(), b"DIGEST").into()).unwrap();
        assert_eq!(masked(self.run(&of_route)), masked(example("docs/existing-clusters.md", "It goes with")));
    }

    pub fn release(&self) {
        let [one, all, purge] = lines(&example("docs/cli.md", "Usage: ownerstamp release"));
        let [settings, other] =
            ["settings", "other"].map(|name| self.shop.create(&config_map(name).delete_with("deploy/web")));
        let owners = || [&settings, &other].map(|it| self.shop.read(it).owners().len());

        self.run(&one);
        assert_eq!(owners(), [0, 1]);
        self.run(&all);
        assert_eq!(owners(), [0, 0]);
        self.run(&purge);
        assert!(!self.shop.read(&settings).to_string().contains("ownerstamp.io/"));
    }

    pub fn explain(&self) {
        let sandbox = self.shop.sandbox;
        for file in ["deploy/web.yaml", "chart/templates/web.yaml", "app.yaml"] {
            sandbox.write(file, &deployment("web").to_string());
        }
        sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        sandbox.write("policy.yaml", "historyLimit: 1");

        let [folder, chart, printed] = lines(&example("docs/cli.md", "Usage: ownerstamp explain"));
        assert_says(&self.run(&folder), &["deploy/web.yaml", "history limit 2"]);
        assert_says(&self.run(&chart), &["Deployment shop/web", "history limit 1"]);
        assert!(yaml(&self.run(&printed)).is_stamped());
    }

    pub fn completions(&self) {
        let [bash, fish] = lines(&example("docs/cli.md", "Usage: ownerstamp completions"));
        assert_says(&self.run(&format!("{bash}; complete -p ownerstamp")), &["-F _ownerstamp"]);
        let file = ".config/fish/completions/ownerstamp.fish";
        self.shop.sandbox.write(file, "");
        self.run(&fish);
        assert_says(&read(self.shop.sandbox, file), &["complete -c ownerstamp"]);
    }
}
