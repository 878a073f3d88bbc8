//! Watches Cluster API's Machines as a source of Node metadata. The Machines are either in this
//! cluster or in a separate management cluster.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::watcher::{self, Event, watcher},
};
use lbsteward_core::{
    api::MachineSource,
    condition::ConditionValue,
    nodes::{Inventory, Machine, Machines},
};

use super::{credentials::Credentials, handle::SourceHandle, http::unreachable};
use crate::kube::{
    backoff::backoff,
    client::cause,
    discovery::is_served,
    watch::{describe, strip_metadata},
};

/// The supported API versions, newest first. The fields that lbsteward reads are the same in both.
const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
/// The name of this operation in error messages.
const CALL: &str = "watching Machines";

/// Watches the Machines and publishes them to `handle`, until the controller stops this source.
pub async fn follow(spec: MachineSource, handle: SourceHandle) {
    SourceHandle::until_closed(handle.wanted.clone(), async {
        // Each attempt reads the kubeconfig and discovers the API version again, so a change to
        // either is picked up.
        for delay in backoff(Duration::from_secs(1), Duration::from_secs(8)) {
            if let Err(failure) = watch(&spec, &handle).await {
                handle.publish(Err(failure));
            }
            tokio::time::sleep(delay).await;
        }
    })
    .await;
}

/// Runs one watch. Returns `Ok` if the watch was only interrupted and should be restarted.
async fn watch(spec: &MachineSource, handle: &SourceHandle) -> Result<(), ConditionValue> {
    let client = match &spec.kubeconfig_secret {
        Some(secret) => {
            management_client(&Credentials::read(&handle.client, secret).await?).await?
        }
        None => handle.client.clone(),
    };
    let resource = served_version(&client).await?;
    let api = match &spec.namespace {
        Some(namespace) => Api::<DynamicObject>::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    let key = |object: &DynamicObject| {
        format!(
            "{}/{}",
            object.namespace().unwrap_or_default(),
            object.name_any()
        )
    };
    let (mut events, mut machines) = (
        pin!(watcher(api, watcher::Config::default())),
        Machines::default(),
    );
    while let Some(event) = events.next().await {
        let has_changed = match event {
            Ok(Event::Init) => {
                machines.0.clear();
                false
            }
            Ok(Event::InitApply(object)) => {
                machines.0.insert(key(&object), machine(object));
                false
            }
            Ok(Event::InitDone) => true,
            Ok(Event::Apply(object)) => {
                let (key, machine) = (key(&object), machine(object));
                machines.0.insert(key, machine.clone()) != Some(machine)
            }
            Ok(Event::Delete(object)) => machines.0.remove(&key(&object)).is_some(),
            Err(watcher::Error::WatchError(_) | watcher::Error::WatchFailed(_)) => break,
            Err(error) => return Err(unreachable(CALL, &describe(&error))),
        };
        if has_changed {
            handle.publish(Ok(Arc::new(Inventory::Machines(machines.clone()))));
        }
    }
    Ok(())
}

fn machine(mut object: DynamicObject) -> Arc<Machine> {
    strip_metadata(&mut object);
    let text = |pointer: &str| {
        object
            .data
            .pointer(pointer)?
            .as_str()
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    Arc::new(Machine {
        node: text("/status/nodeRef/name"),
        provider_id: text("/spec/providerID"),
        taints: serde_json::from_value(object.data["spec"]["taints"].clone()).unwrap_or_default(),
        labels: object.metadata.labels.unwrap_or_default(),
        annotations: object.metadata.annotations.unwrap_or_default(),
    })
}

/// Returns the Machine resource in the newest of [`VERSIONS`] that the cluster serves.
async fn served_version(client: &Client) -> Result<ApiResource, ConditionValue> {
    for version in VERSIONS {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "cluster.x-k8s.io",
            version,
            "Machine",
        ));
        if is_served(client, &resource)
            .await
            .map_err(|error| unreachable(CALL, &cause(&error)))?
        {
            return Ok(resource);
        }
    }
    Err(unreachable(
        CALL,
        "that cluster has no Cluster API; is spec.machines.kubeconfigSecret missing?",
    ))
}

/// Builds a client for the management cluster from the kubeconfig in a Secret.
async fn management_client(credentials: &Credentials) -> Result<Client, ConditionValue> {
    let text = credentials
        .text("kubeconfig")
        .or_else(|_| credentials.text("value"))?;
    let unusable = || credentials.invalid("it does not hold a kubeconfig with a current context");
    let kubeconfig = Kubeconfig::from_yaml(text).map_err(|_| unusable())?;
    // Reject a kubeconfig that refers to a program or a file. Otherwise anyone who can write the
    // Secret could run a program in this pod, or send the pod's files to another server.
    let mut users = kubeconfig
        .auth_infos
        .iter()
        .filter_map(|user| user.auth_info.as_ref());
    let mut clusters = kubeconfig
        .clusters
        .iter()
        .filter_map(|it| it.cluster.as_ref());
    if clusters.any(|cluster| cluster.certificate_authority.is_some())
        || users.any(|user| {
            user.exec.is_some()
                || user.auth_provider.is_some()
                || user.token_file.is_some()
                || user.client_key.is_some()
                || user.client_certificate.is_some()
        })
    {
        return Err(credentials.invalid(
            "the kubeconfig must embed its token, key and certificates, and must not refer to a program or file",
        ));
    }
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
        .await
        .map_err(|_| unusable())?;
    if config.accept_invalid_certs {
        return Err(credentials
            .invalid("TLS is always verified; give the kubeconfig certificate-authority-data"));
    }
    config.default_retry = false;
    Client::try_from(config).map_err(|_| unusable())
}
