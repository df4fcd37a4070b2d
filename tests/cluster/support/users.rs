//! Acting as someone other than the admin.

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

impl<'a> Session<'a> {
    /// The user name of a ServiceAccount of this namespace.
    pub fn user_name(&self, account: &str) -> String {
        format!("system:serviceaccount:{}:{account}", self.namespace)
    }

    /// Creates a ServiceAccount that may use `verbs` on everything in this namespace, and acts as it.
    #[track_caller]
    pub fn new_account(&self, name: &str, verbs: &[&str]) -> Session<'a> {
        self.create(&service_account(name));
        self.grant(&self.user_name(name), verbs, "*");
        self.as_account(name)
    }

    /// Lets `user` use `verbs` on a resource, or on `*`, in this namespace.
    #[track_caller]
    pub fn grant(&self, user: &str, verbs: &[&str], resource: &str) {
        let rules = json!({"rules": [{"apiGroups": ["*"], "resources": [resource], "verbs": verbs}]});
        let role = self.create(&object(RBAC, "Role", "").generate_name("grant-").with(rules));
        self.create(&object(RBAC, "RoleBinding", role.name()).with(json!({
            "roleRef": {"kind": "Role", "name": role.name()},
            "subjects": [{"kind": "User", "name": user}],
        })));
        let access = json!({"namespace": self.namespace, "verb": verbs[0], "resource": resource});
        let review = json!({"spec": {"user": user, "resourceAttributes": access}}).to_string();
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        eventually("the grant to take effect", || {
            self.request("POST", path, "application/json", &review).accepted()["status"]["allowed"] == true
        });
    }

    #[track_caller]
    pub fn as_account(&self, name: &str) -> Session<'a> {
        self.request_token(name, json!({}))
    }

    /// Acts with the token that a kubelet would mount into this stored pod.
    #[track_caller]
    pub fn as_pod(&self, pod: &Value) -> Session<'a> {
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid()});
        self.request_token(
            pod["spec"]["serviceAccountName"].as_str().unwrap(),
            json!({"boundObjectRef": bound}),
        )
    }

    #[track_caller]
    fn request_token(&self, account: &str, spec: Value) -> Session<'a> {
        let path = format!("{}/token", self.path(&service_account(account)));
        let reply =
            self.request("POST", &path, "application/json", &json!({"spec": spec}).to_string()).accepted();
        let user = self.with_token(reply["status"]["token"].as_str().unwrap());
        // The API server checks a token against its cache, which may still hold the pod's namesake.
        eventually("the token to be accepted", || user.request("GET", "/api", "", "").is_success());
        user
    }
}
