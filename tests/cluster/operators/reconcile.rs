//! A reconcile loop that runs as a ServiceAccount, and fails if it does not come to rest.

use crate::support::*;

/// What a pass sends after it has read the live object.
pub enum Update {
    Replace(Value),
    MergePatch(Value),
    StrategicPatch(Value),
    /// Server-side, with conflicts forced.
    Apply(Value),
}

pub struct Operator<'a> {
    pub session: Session<'a>,
    name: String,
}

impl<'a> Operator<'a> {
    pub fn new(admin: &Session<'a>, name: &str) -> Self {
        Self { session: admin.new_account(name, &["*"]), name: name.into() }
    }

    /// For an operator that compares before it writes: after one pass it finds nothing to do.
    #[track_caller]
    pub fn converge(&self, desired: &Value, plan: impl Fn(&Value) -> Option<Update>) -> Value {
        self.pass(desired, &plan);
        let live = self.session.read(desired);
        assert!(plan(&live).is_none(), "{} would write for ever.\nwants {desired}\nfinds {live}", self.name);
        live
    }

    /// For an operator that writes at every pass: the later ones change nothing.
    #[track_caller]
    pub fn repeat(&self, desired: &Value, plan: impl Fn(&Value) -> Update) -> Value {
        let plan = |live: &Value| Some(plan(live));
        let (_, first) = self.pass(desired, &plan);
        // The first update after a create may still change `managedFields`.
        self.pass(desired, &plan);
        let (read, written) = self.pass(desired, &plan);
        assert_eq!(written, read, "{} changes the object at every pass", self.name);
        assert_eq!(written["metadata"]["generation"], first["metadata"]["generation"]);
        assert_eq!((written.stamps(), &written["spec"]), (first.stamps(), &first["spec"]));
        written
    }

    /// The object before and after. Each update names the version that was read, so that no write of the
    /// controller manager's is taken for the operator's.
    #[track_caller]
    fn pass(&self, desired: &Value, plan: &impl Fn(&Value) -> Option<Update>) -> (Value, Value) {
        eventually_some("a pass without a conflict", || {
            let Some(live) = self.session.get(desired) else {
                return Some((Value::Null, self.create(desired)));
            };
            let Some(update) = plan(&live) else { return Some((live.clone(), live)) };
            let version = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
            let reply = self.send(desired, update, version);
            (reply.status != 409).then(|| (live, reply.accepted()))
        })
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let path = format!("{}?fieldManager={}", self.session.collection(object), self.name);
        self.session.request("POST", &path, "application/json", &object.to_string()).accepted()
    }

    /// A create by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.send(object, Update::Apply(object.clone()), json!({})).accepted()
    }

    fn send(&self, object: &Value, update: Update, precondition: Value) -> Reply {
        let (method, content_type, force, body) = match update {
            Update::Replace(body) => ("PUT", "json", "", body),
            Update::MergePatch(body) => ("PATCH", "merge-patch+json", "", body),
            Update::StrategicPatch(body) => ("PATCH", "strategic-merge-patch+json", "", body),
            Update::Apply(body) => ("PATCH", "apply-patch+yaml", "&force=true", body),
        };
        let path = format!("{}?fieldManager={}{force}", self.session.path(object), self.name);
        let body = body.with(precondition).to_string();
        self.session.request(method, &path, &format!("application/{content_type}"), &body)
    }
}
