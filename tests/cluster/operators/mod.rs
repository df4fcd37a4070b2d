//! Operators' writes, replayed from their sources. A Widget stands in for the custom resource that a user writes,
//! and a Gadget for one that the operator makes.

mod cert_manager;
mod cloudnative_pg;
mod crossplane;
mod juju;
mod keda;
mod knative;
mod olm;
mod openshift;
mod opentelemetry;
mod prometheus;
mod rancher;
mod reconcile;
mod shapes;
mod strimzi;
mod velero;
