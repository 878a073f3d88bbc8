//! Implements `Cloud` for Azure. It lists load balancers and public IPs, and writes tags, through
//! Azure Resource Manager.

use lbsteward_core::string_map::Diff;
use serde_json::json;
use std::{num::NonZeroU32, sync::Arc};

use async_trait::async_trait;
use azure_core::credentials::TokenCredential;
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, Lookup, Reading},
    string_map::StringMap,
};
use reqwest::{Method, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    credentials,
    frontends::{Frontends, PublicIps, Resource},
};
use crate::cloud::{
    interface::{Account, Cloud, Observer},
    rest::{Call, ErrorDialect, Rest},
    token::token_within_deadline,
};

const ENDPOINT: &str = "https://management.azure.com";
const NETWORK_VERSION: &str = "2023-09-01";
/// The last API version in which a tag write is not a long-running operation.
const TAGS_VERSION: &str = "2021-04-01";

const DIALECT: ErrorDialect = ErrorDialect {
    cloud: "Azure",
    code: |body| body["error"]["code"].as_str(),
    kind: |code| match code {
        "RequestDisallowedByPolicy" => Some(FailureKind::Refused),
        "ScopeLocked" | "DenyAssignmentAuthorizationFailed" => Some(FailureKind::Denied),
        "RetryableErrorDueToAnotherOperation" | "AnotherOperationInProgress" => {
            Some(FailureKind::Conflict)
        }
        _ => None,
    },
    remedy: |code| match code {
        "ScopeLocked" => {
            Some("a resource lock forbids it, whatever the role allows; remove the lock")
        }
        "DenyAssignmentAuthorizationFailed" => Some(
            "a deny assignment forbids it, whatever the role allows; on AKS, that is the lockdown of the \
             node resource group, which has to be Unrestricted",
        ),
        _ => None,
    },
};

/// A client for the load balancers in one Azure resource group, and for their public IPs.
pub struct Azure {
    subscription: String,
    group: String,
    endpoint: Url,
    rest: Rest,
    /// Created on first use, because the token file may be mounted after the pod has started.
    credential: OnceCell<Arc<dyn TokenCredential>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    value: Vec<T>,
    next_link: Option<String>,
}

impl Azure {
    pub fn connect(
        subscription: String,
        group: String,
        endpoint: Option<Url>,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let endpoint: Url = endpoint.map_or_else(|| ENDPOINT.parse(), Ok)?;
        Ok(Self {
            subscription,
            group,
            endpoint: endpoint.clone(),
            rest: Rest::new(DIALECT, endpoint, calls_per_second, observer)?,
            credential: OnceCell::new(),
        })
    }

    async fn token(&self) -> Result<String, Failure> {
        let token = async {
            let credential = self
                .credential
                .get_or_try_init(|| async { credentials::from_environment(&self.endpoint) })
                .await?;
            let scope = self.endpoint.join("/.default")?;
            Ok(credential.get_token(&[scope.as_str()], None).await?)
        };
        Ok(token_within_deadline(token, credentials::ADVICE)
            .await?
            .token
            .secret()
            .to_owned())
    }

    /// Lists all resources of one type in a resource group. The type is taken from the permission
    /// `action`, such as `Microsoft.Network/loadBalancers/read`.
    async fn list<P: DeserializeOwned>(
        &self,
        action: &'static str,
        group: &str,
        token: &str,
    ) -> Result<Vec<Resource<P>>, Failure> {
        let path = [
            "subscriptions",
            &self.subscription,
            "resourceGroups",
            group,
            "providers",
        ];
        let mut url = self
            .rest
            .url(path.into_iter().chain(action.split('/').take(2)));
        url.query_pairs_mut()
            .append_pair("api-version", NETWORK_VERSION);
        let page = |page: Page<Resource<P>>| match page.next_link.filter(|it| !it.is_empty()) {
            Some(link) => Some((page.value, Some(self.rest.link(&link)?))),
            None => Some((page.value, None)),
        };
        self.rest
            .list(
                Call(action, &format!("resource group {group}")),
                url,
                token,
                page,
            )
            .await
    }

    async fn readings(&self, lookups: &[Lookup]) -> Result<Vec<Reading>, Failure> {
        let token = self.token().await?;
        let balancers = self
            .list("Microsoft.Network/loadBalancers/read", &self.group, &token)
            .await?;
        let (frontends, mut public_ips) = (Frontends::of(&balancers), PublicIps::new());
        for group in frontends.public_ip_groups(lookups) {
            let listed = self
                .list("Microsoft.Network/publicIPAddresses/read", &group, &token)
                .await;
            public_ips.insert(
                group,
                listed.map(|all| {
                    all.into_iter()
                        .map(|it| (it.id.to_lowercase(), it))
                        .collect()
                }),
            );
        }
        Ok(lookups
            .iter()
            .map(|it| frontends.reading(it, &public_ips, &self.group))
            .collect())
    }

    /// Sends a tag patch. `operation` is `Merge` or `Delete`, and both affect only the keys in
    /// `tags`.
    async fn patch_tags(
        &self,
        resource: &CloudResource,
        operation: &str,
        tags: &StringMap,
    ) -> Result<(), Failure> {
        if tags.is_empty() {
            return Ok(());
        }
        let mut url = self.rest.url(resource.id.split('/').skip(1).chain([
            "providers",
            "Microsoft.Resources",
            "tags",
            "default",
        ]));
        url.query_pairs_mut()
            .append_pair("api-version", TAGS_VERSION);
        let request = self.rest.request(Method::PATCH, url, &self.token().await?);
        let request = request.json(&json!({"operation": operation, "properties": {"tags": tags}}));
        self.rest
            .send::<Value>(
                Call("Microsoft.Resources/tags/write", &resource.to_string()),
                request,
            )
            .await
            .map(drop)
    }
}

#[async_trait]
impl Cloud for Azure {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        self.readings(lookups)
            .await
            .unwrap_or_else(|failure| vec![Reading::Failed(failure); lookups.len()])
    }

    async fn apply(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<Option<String>, Failure> {
        // Delete each tag by its key and the value that was read. If someone has set another value
        // since, Azure keeps that tag.
        let mut removed = resource.tags.clone();
        removed.retain(|key, _| diff.remove.contains(key));
        self.patch_tags(resource, "Delete", &removed).await?;
        self.patch_tags(resource, "Merge", &diff.set).await?;
        Ok(None)
    }

    async fn identity(&self) -> Account {
        Account {
            id: Some(self.subscription.clone()),
            resource_group: Some(self.group.clone()),
            ..Account::default()
        }
    }

    async fn check_credentials(&self) -> Option<String> {
        Some(self.token().await.err()?.message)
    }
}
