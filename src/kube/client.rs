//! Creates the Kubernetes client from the command-line flags. Also has helpers that put a timeout
//! on a request and turn a client error into one line of text.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Config, Resource,
    config::{KubeConfigOptions, Kubeconfig},
};

/// Returns an API for the objects in `namespace`, or in all namespaces if it is `None`.
pub fn scoped<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
{
    match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

/// The name that lbsteward uses as its field manager and as the source of its Events.
pub const MANAGER: &str = "lbsteward";

// The flags that choose the cluster to connect to.
#[derive(clap::Args)]
pub struct KubeFlags {
    /// The kubeconfig to use [default: KUBECONFIG, ~/.kube/config or the pod's service account]
    #[arg(long, env = "LBSTEWARD_KUBECONFIG", value_name = "PATH")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, env = "LBSTEWARD_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl KubeFlags {
    /// Returns the name of the kubeconfig context in use, or `None` if there is no kubeconfig, as
    /// in a pod.
    pub fn context_name(&self) -> Option<String> {
        let kubeconfig = || match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        (self.context.clone()).or_else(|| kubeconfig().ok()?.current_context)
    }
}

async fn configure(flags: &KubeFlags) -> anyhow::Result<Config> {
    let options = KubeConfigOptions {
        context: flags.context.clone(),
        ..KubeConfigOptions::default()
    };
    let config = match (&flags.kubeconfig, &flags.context) {
        (Some(path), _) => {
            async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await }
                .await
        }
        (None, Some(_)) => Config::from_kubeconfig(&options).await,
        (None, None) => return Config::infer().await.map_err(|error| {
            anyhow!(
                "no Kubernetes configuration was found; set KUBECONFIG, or run in a pod ({error})"
            )
        }),
    };
    config.map_err(|error| {
        anyhow!("the kubeconfig cannot be used; check --kubeconfig and --context ({error})")
    })
}

/// Creates a client, and checks that the API server answers.
pub async fn connect(flags: &KubeFlags) -> anyhow::Result<Client> {
    Ok(connect_to(flags).await?.0)
}

/// Like [`connect`], but also returns the API server's host and port.
pub async fn connect_to(flags: &KubeFlags) -> anyhow::Result<(Client, String)> {
    let mut config = configure(flags).await?;
    // Leave retries to the reconciler, which recomputes its writes from fresh state.
    config.default_retry = false;
    let url = config.cluster_url.clone();
    let client = Client::try_from(config).context("the kubeconfig cannot be used")?;
    let version = within_deadline(client.apiserver_version()).await;
    version.map_err(|error| {
        anyhow!(
            "cannot reach Kubernetes at {url}; check KUBECONFIG and the network ({})",
            cause(&error)
        )
    })?;
    let server = url
        .authority()
        .and_then(|it| it.as_str().rsplit('@').next());
    Ok((client, server.unwrap_or_default().to_owned()))
}

/// Fails `request` if it takes more than 20 seconds. kube's own timeout is meant for watches, and
/// is minutes long.
pub async fn within_deadline<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let answer = tokio::time::timeout(std::time::Duration::from_secs(20), request).await;
    answer.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}

/// Returns the root cause of an error on one line, without kube's debugging detail.
pub fn cause(error: &kube::Error) -> String {
    let text = match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let chain =
                std::iter::successors(Some(other as &dyn std::error::Error), |&e| e.source());
            chain.last().map(ToString::to_string).unwrap_or_default()
        }
    };
    text.replace(char::is_control, " ")
}
