//! Uses the discovery API to find out whether the API server serves a kind, for example whether a
//! CRD is installed.

use anyhow::bail;
use kube::{Client, Resource, core::ApiResource};

use super::client::{cause, within_deadline};

pub async fn is_served(client: &Client, resource: &ApiResource) -> kube::Result<bool> {
    // Every cluster serves the core group, which is not under /apis.
    if resource.group.is_empty() {
        return Ok(true);
    }
    match within_deadline(client.list_api_group_resources(&resource.api_version)).await {
        Ok(list) => Ok(list
            .resources
            .iter()
            .any(|served| served.name == resource.plural)),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
        Err(error) => Err(error),
    }
}

/// Returns whether `error`, from a failed list or watch request, only means that the cluster does
/// not serve the kind.
pub async fn means_unserved(client: &Client, resource: &ApiResource, error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) if status.code == 404 => true,
        // The API server checks RBAC first, so a kind that does not exist can also give a 403.
        kube::Error::Api(status) if status.code == 403 => {
            matches!(is_served(client, resource).await, Ok(false))
        }
        _ => false,
    }
}

/// Fails with installation advice unless the CRD of `K` is installed.
pub async fn require_crd<K: Resource<DynamicType = ()>>(client: &Client) -> anyhow::Result<()> {
    let resource = ApiResource::erase::<K>(&());
    let name = format!("{}.{}", resource.plural, resource.group);
    match is_served(client, &resource).await {
        Ok(true) => Ok(()),
        Ok(false) => {
            bail!("the CRD {name} is not installed; run: lbsteward crds | kubectl apply -f -")
        }
        Err(error) => bail!("cannot look for the CRD {name}: {}", cause(&error)),
    }
}
