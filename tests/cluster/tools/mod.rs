//! Deployment tools, run for real.

mod cases;
mod flux;
mod generated_config;
mod helm;
mod kubectl;
mod kustomize;
mod own_chart;
mod scenario;
mod tofu;
mod workplace;
