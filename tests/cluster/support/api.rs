//! A direct client for the API server, far cheaper than spawning kubectl.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::runtime::{Builder, Runtime};

use super::*;

const JSON: &str = "application/json";

const CLUSTER_SCOPED: &[&str] = &[
    "APIService",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// A user at work in a namespace. Objects are plain JSON, and one that names a namespace keeps it.
/// A `try_` method returns the whole [`Reply`]; its twin insists on success and returns the object.
#[derive(Clone)]
pub struct Session<'a> {
    pub sandbox: &'a Sandbox,
    pub namespace: String,
    pub(super) token: Option<String>,
    client: kube::Client,
    dry_run: bool,
    prints_log: bool,
}

impl Sandbox {
    /// The admin in `default`.
    pub fn admin(&self) -> Session<'_> {
        let client = self.admin.get_or_init(|| self.connect(None)).clone();
        Session {
            sandbox: self,
            namespace: "default".into(),
            token: None,
            client,
            dry_run: false,
            prints_log: false,
        }
    }

    /// The admin in a new namespace, `PREFIX-N`.
    pub fn namespace(&self, prefix: &str) -> Session<'_> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let mut session = self.admin().within(&name);
        session.prints_log = true;
        session.create(&session.namespace_object());
        eventually("the default ServiceAccount", || session.exists(&service_account("default")));
        session
    }

    fn connect(&self, token: Option<&str>) -> kube::Client {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(self.kubeconfig()).unwrap();
            let mut config =
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            config.default_retry = false;
            // Drops an idle connection before the API server does at 90 s, which would race with a request.
            config.read_timeout = Some(Duration::from_secs(75));
            config.reset_reader_on_write = true;
            if let Some(token) = token {
                config.auth_info = kube::config::AuthInfo { token: Some(token.into()), ..Default::default() };
            }
            kube::Client::try_from(config).unwrap()
        })
    }
}

impl<'a> Session<'a> {
    /// The same user in another namespace.
    pub fn within(&self, namespace: &str) -> Session<'a> {
        let mut session = self.sibling();
        session.namespace = namespace.into();
        session
    }

    /// The same session, with every write through this client a server-side dry run.
    pub fn dry_run(&self) -> Session<'a> {
        let mut session = self.sibling();
        session.dry_run = true;
        session
    }

    pub fn with_token(&self, token: &str) -> Session<'a> {
        let mut session = self.sibling();
        session.client = self.sandbox.connect(Some(token));
        session.token = Some(token.into());
        session
    }

    fn sibling(&self) -> Session<'a> {
        let mut session = self.clone();
        session.prints_log = false;
        session
    }

    pub fn namespace_object(&self) -> Value {
        object("v1", "Namespace", &self.namespace)
    }

    /// A failure to connect comes back as status 0.
    pub fn request(&self, method: &str, path: &str, content_type: &str, body: &str) -> Reply {
        let mut uri = path.to_string();
        if self.dry_run && method != "GET" {
            uri += if path.contains('?') { "&dryRun=All" } else { "?dryRun=All" };
        }
        let request = http::Request::builder()
            .method(method)
            .uri(&uri)
            .header("content-type", content_type)
            .header("user-agent", "tests")
            .body(body.as_bytes().to_vec().into())
            .unwrap();
        let exchange = RUNTIME.block_on(async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect().await?.to_bytes()))
        });
        let request = format!("{method} {uri}");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match exchange {
            Ok((head, body)) => {
                let headers = head.headers.get_all("warning").iter();
                let warnings = headers.map(|header| unquote_warning(&text(header.as_bytes()))).collect();
                Reply { request, status: head.status.as_u16(), warnings, body: text(&body) }
            }
            Err(error) => Reply { request, status: 0, warnings: Vec::new(), body: error.to_string() },
        }
    }

    /// The URL of the object's collection. A kind whose name starts with `Cluster` has no namespace.
    pub fn collection(&self, object: &Value) -> String {
        let (version, kind) = (object["apiVersion"].as_str().unwrap(), object.kind());
        let root = if version == "v1" { "api" } else { "apis" };
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        if kind.starts_with("Cluster") || CLUSTER_SCOPED.contains(&kind) || namespace.is_empty() {
            format!("/{root}/{version}/{}", plural(kind))
        } else {
            format!("/{root}/{version}/namespaces/{namespace}/{}", plural(kind))
        }
    }

    pub fn path(&self, object: &Value) -> String {
        format!("{}/{}", self.collection(object), object.name())
    }

    pub fn try_create(&self, object: &Value) -> Reply {
        self.request("POST", &self.collection(object), JSON, &object.to_string())
    }

    pub fn try_replace(&self, object: &Value) -> Reply {
        self.request("PUT", &self.path(object), JSON, &object.to_string())
    }

    /// A JSON merge patch.
    pub fn try_patch(&self, object: &Value, patch: &Value) -> Reply {
        self.request("PATCH", &self.path(object), "application/merge-patch+json", &patch.to_string())
    }

    /// A server-side apply that does not force conflicts.
    pub fn try_apply(&self, object: &Value) -> Reply {
        let path = format!("{}?fieldManager=tests", self.path(object));
        self.request("PATCH", &path, "application/apply-patch+yaml", &object.to_string())
    }

    /// Sets one annotation, or with `None` removes it.
    pub fn try_annotate<'v>(&self, object: &Value, key: &str, value: impl Into<Option<&'v str>>) -> Reply {
        self.try_patch(object, &json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    /// Sets one label, or with `None` removes it.
    pub fn try_label<'v>(&self, object: &Value, key: &str, value: impl Into<Option<&'v str>>) -> Reply {
        self.try_patch(object, &json!({"metadata": {"labels": {key: value.into()}}}))
    }

    /// `propagation` is `Background`, `Foreground` or `Orphan`.
    pub fn try_delete(&self, object: &Value, propagation: &str) -> Reply {
        let mut options = json!({"propagationPolicy": propagation});
        if self.dry_run {
            // A delete that has a body takes no options from its URL.
            options["dryRun"] = json!(["All"]);
        }
        self.request("DELETE", &self.path(object), JSON, &options.to_string())
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).accepted()
    }

    /// A PUT of the manifest over whatever is stored, as `kubectl replace` does it.
    #[track_caller]
    pub fn replace(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let reply = eventually_some("a replace without a conflict", || {
            object["metadata"]["resourceVersion"] = self.read(&object)["metadata"]["resourceVersion"].take();
            Some(self.try_replace(&object)).filter(|reply| reply.status != 409)
        });
        reply.accepted()
    }

    #[track_caller]
    pub fn patch(&self, object: &Value, patch: &Value) -> Value {
        self.try_patch(object, patch).accepted()
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).accepted()
    }

    #[track_caller]
    pub fn annotate<'v>(&self, object: &Value, key: &str, value: impl Into<Option<&'v str>>) -> Value {
        self.try_annotate(object, key, value).accepted()
    }

    #[track_caller]
    pub fn label<'v>(&self, object: &Value, key: &str, value: impl Into<Option<&'v str>>) -> Value {
        self.try_label(object, key, value).accepted()
    }

    #[track_caller]
    pub fn remove_finalizers(&self, object: &Value) {
        self.patch(object, &json!({"metadata": {"finalizers": null}}));
    }

    /// Opts this namespace out, and waits until that has taken effect.
    #[track_caller]
    pub fn opt_out(&self) {
        self.label(&self.namespace_object(), MANAGED, "false");
        let probe = widget("probe").delete_with("serviceaccount/default");
        eventually("the opt-out to take effect", || !self.dry_run().create(&probe).is_stamped());
    }

    /// A background delete, as kubectl sends.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.try_delete(object, "Background").accepted();
    }

    #[track_caller]
    pub fn get(&self, object: &Value) -> Option<Value> {
        let reply = self.request("GET", &self.path(object), JSON, "");
        if reply.status == 404 { None } else { Some(reply.accepted()) }
    }

    #[track_caller]
    pub fn read(&self, object: &Value) -> Value {
        self.request("GET", &self.path(object), JSON, "").accepted()
    }

    #[track_caller]
    pub fn exists(&self, object: &Value) -> bool {
        self.get(object).is_some()
    }

    /// `within("")` lists across namespaces.
    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        let type_meta = json!({"apiVersion": api_version, "kind": kind});
        let list = self.request("GET", &self.collection(&type_meta), JSON, "").accepted();
        list["items"].as_array().unwrap().iter().map(|item| item.clone().with(type_meta.clone())).collect()
    }

    /// Waits until the kind is served and in discovery, both of which come after the condition `Established`.
    #[track_caller]
    pub fn await_established(&self, crd: &Value) {
        let spec = &crd["spec"];
        let served = spec["versions"].as_array().unwrap().iter().filter(|it| it["served"] == true);
        for version in served {
            let [group, version] = [&spec["group"], &version["name"]].map(|it| it.as_str().unwrap());
            eventually(&format!("{} to be served at {version}", crd.name()), || {
                let reply = self.request("GET", &format!("/apis/{group}/{version}"), JSON, "");
                reply.is_success() && reply.body.contains(&spec["names"]["plural"].to_string())
            });
        }
    }

    /// Waits until a custom resource like this one is served, and both configurations intercept it.
    #[track_caller]
    pub fn await_intercepted(&self, manifest: &Value) {
        let probe =
            manifest.clone().owned_by(&never_stored(object("unserved.example.com/v1", "Unserved", "x")));
        eventually(&format!("{} to be intercepted", manifest.kind()), || {
            let reply = self.dry_run().try_create(&probe);
            reply.is_success() && reply.accepted().is_stamped() && reply.our_warnings().next().is_some()
        });
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if self.prints_log && thread::panicking() {
            self.sandbox.print_log(&self.namespace);
        }
    }
}

/// `299 - "text"` to `text`.
fn unquote_warning(header: &str) -> String {
    serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.into())
}
