//! The flags that choose a cluster, as in kubectl.

use std::{env, path::PathBuf, time::Duration};

use anyhow::anyhow;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::shell::Shell;
use crate::{
    inventory::{Remote, Survey},
    values::Delay,
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate (repeatable)
    #[arg(long, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// How long to wait for one answer; 0s is no limit
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    request_timeout: Delay,
}

impl Connection {
    /// Connects, and runs `work` to its end.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Survey) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let progress =
            ProgressBar::new(0).with_style(ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}")?);
        let result = runtime
            .block_on(async { work(&Survey::start(self.connect().await?, progress.clone()).await?).await });
        progress.finish_and_clear();
        runtime.shutdown_background();
        result
    }

    /// For printed commands, which have to reach the same cluster as this one.
    pub fn shell(&self) -> Shell {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("kubeconfig", &kubeconfig),
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("as", &self.as_user),
        ];
        let given = flags.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let groups = self.as_group.iter().map(|group| ("as-group", group));
        Shell::new(given.chain(groups))
    }

    async fn connect(&self) -> anyhow::Result<Remote> {
        let mut config = self.config().await.map_err(|error| match error {
            // The parser quotes the lines around the fault, and those may hold credentials.
            KubeconfigError::Parse(cause) => {
                let line = cause.location().map(|place| format!(" at line {}", place.line()));
                anyhow!("the kubeconfig is malformed{}", line.unwrap_or_default())
            }
            KubeconfigError::LoadContext(name) => anyhow!("the kubeconfig has no context {name:?}"),
            error => anyhow!("no cluster to ask: {error}; choose one with --kubeconfig or --context"),
        })?;
        // The client's own retries would spend minutes on an aggregated API that is down.
        config.default_retry = false;
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let client = Client::try_from(config).map_err(|error| anyhow!(Remote::describe(&error)))?;
        let seconds = if self.request_timeout.0 == 0 { u32::MAX } else { self.request_timeout.0 };
        Ok(Remote { client, server, deadline: Duration::from_secs(seconds.into()) })
    }

    async fn config(&self) -> Result<Config, KubeconfigError> {
        let Self { context, cluster, user, .. } = self.clone();
        let file = self.kubeconfig.as_ref().map_or_else(usual_kubeconfig, Kubeconfig::read_from);
        let is_chosen = self.kubeconfig.is_some() || context.is_some() || env::var_os("KUBECONFIG").is_some();
        match file {
            Err(none @ (KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)) if !is_chosen => {
                Config::incluster().map_err(|_| none)
            }
            file => {
                Config::from_custom_kubeconfig(file?, &KubeConfigOptions { context, cluster, user }).await
            }
        }
    }
}

/// kubectl passes over the files in `$KUBECONFIG` that do not exist, and kube does not.
fn usual_kubeconfig() -> Result<Kubeconfig, KubeconfigError> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut present = env::split_paths(&listed).filter(|path| path.try_exists().unwrap_or(true));
    let Some(first) = present.next() else { return Kubeconfig::read() };
    present.try_fold(Kubeconfig::read_from(first)?, |merged, path| merged.merge(Kubeconfig::read_from(path)?))
}
