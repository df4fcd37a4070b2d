//! The dashboard and the alerts, on a real Prometheus that scrapes the real server and API server.

use std::fs;
use std::process::{Child, Command, Stdio};

use crate::support::*;

struct Prometheus {
    process: Child,
    address: String,
}

impl Prometheus {
    fn scraping(sandbox: &Sandbox) -> Prometheus {
        let read = |file| fs::read_to_string(sandbox.dir().join(file)).unwrap();
        let kubeconfig = yaml(&read("kubeconfig"));
        let cluster = &kubeconfig["clusters"][0]["cluster"];
        let config = json!({"scrape_configs": [
            {
                "job_name": "ownerstamp",
                "scrape_interval": "2s",
                "static_configs": [{"targets": [read("ownerstamp.admin").trim()]}],
            },
            {
                "job_name": "apiserver",
                "scrape_interval": "10s",
                "scheme": "https",
                "tls_config": {"ca_file": cluster["certificate-authority"]},
                "bearer_token": kubeconfig["users"][0]["user"]["token"],
                "static_configs": [{"targets": [cluster["server"].as_str().unwrap().replace("https://", "")]}],
                "metric_relabel_configs":
                    [{"source_labels": ["__name__"], "regex": "apiserver_admission_webhook.*", "action": "keep"}],
            },
        ]});
        // The sandbox has this IP to itself, and draws its own ports from a higher range.
        let address = format!("{}:9099", read("service-address").split(':').next().unwrap());
        let folder = run(Command::new(repository("scripts/tools")).arg("prometheus"), "").success();
        let process = Command::new(format!("{}/prometheus", folder.trim()))
            .args(["--config.file", &sandbox.write("prometheus.yaml", &config.to_string())])
            .args(["--web.listen-address", &address, "--log.level", "error"])
            .current_dir(sandbox.dir())
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        Prometheus { process, address }
    }

    fn has_data(&self, query: &str) -> bool {
        let (url, query) = (format!("http://{}/api/v1/query", self.address), format!("query={query}"));
        let reply =
            run(Command::new("curl").args(["-s", "--noproxy", "*", &url, "--data-urlencode", &query]), "");
        let reply: Value = serde_json::from_str(&reply.stdout).unwrap_or_default();
        assert_ne!(reply["status"], "error", "{query}: {reply}");
        reply["data"]["result"][0].is_object()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn shipped(file: &str) -> Value {
    yaml(&fs::read_to_string(repository("charts/ownerstamp/monitoring").join(file)).unwrap())
}

fn expressions(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|item| item["expr"].as_str().unwrap())
}

/// Gives every metric a series, those of failed calls included.
fn exercise(sandbox: &Sandbox) {
    let user = sandbox.namespace("monitoring");
    let declaring = config_map("settings").delete_with("deployment/app");
    sandbox.stop_server();
    let missed = user.create(&deployment("missed"));
    assert!(!user.try_delete(&missed, "Orphan").is_success());
    sandbox.start_server();

    user.create(&deployment("app"));
    user.create(&declaring);
    user.try_create(&config_map("malformed").delete_with("a/b/c/d")).denied(&[]);
    let address = fs::read_to_string(sandbox.dir().join("service-address")).unwrap();
    let url = format!("https://{}/no-such-path", address.trim());
    run(Command::new("curl").args(["-s", "--noproxy", "*", "--insecure", &url]), "").success();
}

#[test]
fn every_query_of_the_dashboard_and_every_metric_of_an_alert_has_data() {
    let sandbox = Sandbox::private().helm_flags(&["--set", "drainSeconds=0"]).start();
    exercise(&sandbox);
    let prometheus = Prometheus::scraping(&sandbox);

    for panel in shipped("dashboard.json")["panels"].as_array().unwrap() {
        for query in expressions(&panel["targets"]) {
            eventually(query, || prometheus.has_data(&query.replace("$__rate_interval", "10m")));
        }
    }
    let selector = regex::bytes::Regex::new(r"(?-u)(ownerstamp|apiserver)_[a-z_]+(\{[^}]*\})?").unwrap();
    for rule in expressions(&shipped("alerts.yaml")["groups"][0]["rules"]) {
        let found: Vec<_> = selector.find_iter(rule.as_bytes()).map(|it| &rule[it.range()]).collect();
        assert!(!found.is_empty(), "{rule}");
        for series in found {
            // Nothing here overloads the server, so another cause stands in.
            let series = series.replace("overloaded", "path");
            eventually(&series, || prometheus.has_data(&series));
        }
    }
    assert!(!prometheus.has_data("ownerstamp_no_such_metric"));
}
