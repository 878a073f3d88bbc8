//! Implements `Cloud` for Google Cloud. It lists a region's forwarding rules and sets their labels
//! through the Compute API.

use lbsteward_core::string_map::Diff;
use serde_json::json;
use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
    time::Duration,
};
use tokio::sync::OnceCell;

use async_trait::async_trait;
use google_cloud_auth::credentials::{AccessTokenCredentials, Builder};
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, Lookup, Reading},
    string_map::StringMap,
};
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use super::rules::{self, Rule};
use crate::{
    cloud::{
        cluster_id::{ClusterId, ClusterIds, kube_system_uid},
        interface::{Account, Cloud, Observer},
        rest::{Call, ErrorDialect, Rest},
        token::token_within_deadline,
    },
    kube::backoff::backoff,
};

const ENDPOINT: &str = "https://compute.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/compute";
const NO_CREDENTIALS: &str = "no Google Cloud credentials are available; give the pod a workload identity, or set GOOGLE_APPLICATION_CREDENTIALS";
const SET_LABELS: &str = "compute.forwardingRules.setLabels";
/// How many times to attempt a label write that conflicts with someone else's change. If every
/// attempt conflicts, the write waits until the load balancer is next read.
const TRIES: usize = 3;
/// The first pause before polling the asynchronous operation of a label write.
const FIRST_POLL: Duration = Duration::from_millis(100);
/// How long to wait for the asynchronous operation of a label write to finish.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(30);

const DIALECT: ErrorDialect = ErrorDialect {
    cloud: "Google Cloud",
    code: |body| {
        body["error"]["errors"][0]["reason"]
            .as_str()
            .or(body["error"]["status"].as_str())
    },
    // The upper-case codes come from failed operations. They lack their underscores here, because
    // `Rest::failure` keeps only the letters and digits of a code.
    kind: |code| match code {
        "rateLimitExceeded"
        | "userRateLimitExceeded"
        | "RATELIMITEXCEEDED"
        | "RESOURCEOPERATIONRATEEXCEEDED" => Some(FailureKind::Throttled),
        "resourceNotReady" | "RESOURCENOTREADY" | "CONDITIONNOTMET" => Some(FailureKind::Conflict),
        _ => None,
    },
    remedy: |_| None,
};

/// A client for the forwarding rules of one Google Cloud project and region.
pub struct Gcp {
    project: String,
    region: String,
    cluster: ClusterId,
    rest: Rest,
    /// Loaded on first use, because the key file may be mounted after the pod has started.
    credentials: OnceCell<AccessTokenCredentials>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    kind: Option<String>,
    /// Absent if the page has no forwarding rules.
    items: Option<Vec<Rule>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    name: String,
    status: String,
    #[serde(default)]
    error: Value,
    http_error_status_code: Option<u16>,
}

impl Gcp {
    pub fn connect(
        project: String,
        region: String,
        cluster: ClusterId,
        endpoint: Option<Url>,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let rest = Rest::new(
            DIALECT,
            endpoint.map_or_else(|| ENDPOINT.parse(), Ok)?,
            calls_per_second,
            observer,
        )?;
        Ok(Self {
            project,
            region,
            cluster,
            rest,
            credentials: OnceCell::new(),
        })
    }

    async fn token(&self) -> Result<String, Failure> {
        let token = async {
            let build = || async {
                Builder::default()
                    .with_scopes([SCOPE])
                    .build_access_token_credentials()
            };
            let credentials = self.credentials.get_or_try_init(build).await?;
            Ok(credentials.access_token().await?)
        };
        Ok(token_within_deadline(token, NO_CREDENTIALS).await?.token)
    }

    async fn cluster_ids(&self) -> ClusterIds {
        let learn = async {
            let uid = kube_system_uid(&self.cluster.kubernetes).await?;
            Ok([rules::cluster_id(&uid)].into())
        };
        self.cluster.get_or_learn(learn).await
    }

    fn url(&self, path: &[&str]) -> Url {
        self.rest.url(
            [
                "compute",
                "v1",
                "projects",
                &self.project,
                "regions",
                &self.region,
            ]
            .into_iter()
            .chain(path.iter().copied()),
        )
    }

    async fn rules(&self) -> Result<Vec<Rule>, Failure> {
        let url = |page: Option<String>| {
            let mut url = self.url(&["forwardingRules"]);
            url.query_pairs_mut()
                .append_pair("maxResults", "500")
                .extend_pairs(page.map(|it| ("pageToken", it)));
            url
        };
        let page = |page: Page| {
            // An empty page lacks `items`, but still has a `kind`. A response that lacks both is
            // not a page of this list.
            let items = page.items.or(page.kind.map(|_| Vec::new()))?;
            Some((
                items,
                page.next_page_token
                    .filter(|it| !it.is_empty())
                    .map(|it| url(Some(it))),
            ))
        };
        let region = format!("{}/{}", self.project, self.region);
        self.rest
            .list(
                Call("compute.forwardingRules.list", &region),
                url(None),
                &self.token().await?,
                page,
            )
            .await
    }

    /// Replaces all labels of a forwarding rule, and waits for the operation to finish. The call
    /// fails unless `fingerprint` matches the rule's current labels.
    async fn set_labels(
        &self,
        name: &str,
        labels: &StringMap,
        fingerprint: &str,
        token: &str,
    ) -> Result<(), Failure> {
        let request = self.rest.request(
            Method::POST,
            self.url(&["forwardingRules", name, "setLabels"]),
            token,
        );
        let request = request.json(&json!({"labels": labels, "labelFingerprint": fingerprint}));
        let call = Call(SET_LABELS, name);
        let mut operation: Operation = self.rest.send(call, request).await?;
        let (deadline, mut pauses) = (
            tokio::time::Instant::now() + OPERATION_TIMEOUT,
            backoff(FIRST_POLL, 20 * FIRST_POLL),
        );
        while operation.status != "DONE" {
            if tokio::time::Instant::now() > deadline {
                return Err(self.rest.unanswered(call, "its operation has not ended"));
            }
            tokio::time::sleep(pauses.next().unwrap_or(FIRST_POLL)).await;
            let subject = format!("the operation on {name}");
            let poll = Call("compute.regionOperations.get", &subject);
            let url = self.url(&["operations", &operation.name]);
            operation = self.rest.get(poll, url, token).await?;
        }
        if operation.error.is_null() {
            return Ok(());
        }
        let status = operation
            .http_error_status_code
            .and_then(|it| StatusCode::from_u16(it).ok());
        let code = operation.error["errors"][0]["code"]
            .as_str()
            .unwrap_or_default();
        Err(self
            .rest
            .failure(call, status.unwrap_or(StatusCode::BAD_REQUEST), code))
    }
}

#[async_trait]
impl Cloud for Gcp {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        let all = match self.rules().await {
            Ok(all) => all,
            Err(failure) => return vec![Reading::Failed(failure); lookups.len()],
        };
        let mut by_service = HashMap::<_, Vec<&Rule>>::new();
        all.iter()
            .for_each(|rule| by_service.entry(rule.service()).or_default().push(rule));
        let candidates = |lookup: &Lookup| {
            by_service
                .get(&Some(lookup.stack_name()))
                .map_or(&[][..], Vec::as_slice)
        };
        let needs_id = (lookups.iter().flat_map(candidates)).any(|rule| rule.cluster().is_some());
        let ours = if needs_id {
            self.cluster_ids().await
        } else {
            Ok(BTreeSet::new())
        };
        lookups
            .iter()
            .map(|it| rules::reading(it, candidates(it), &all, &self.region, &ours))
            .collect()
    }

    /// A forwarding rule's version is its label fingerprint. This returns no new version, because
    /// only a read shows the new fingerprint. The next write therefore starts by reading the
    /// forwarding rule.
    async fn apply(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<Option<String>, Failure> {
        let (name, token) = (
            resource.id.split('/').next().unwrap_or_default(),
            self.token().await?,
        );
        let mut known = resource
            .version
            .clone()
            .map(|it| (resource.tags.clone(), it));
        let mut tries = 0;
        loop {
            let (mut labels, fingerprint) = match known.take() {
                Some(known) => known,
                None => {
                    let call = Call("compute.forwardingRules.get", name);
                    let url = self.url(&["forwardingRules", name]);
                    let rule: Rule = self.rest.get(call, url, &token).await?;
                    // A different ID means that the rule was recreated under the same name.
                    if rule.resource_id() != resource.id {
                        return Err(self.rest.failure(call, StatusCode::NOT_FOUND, ""));
                    }
                    (
                        rule.labels,
                        rule.label_fingerprint
                            .ok_or_else(|| self.rest.unanswered(call, "it has no fingerprint"))?,
                    )
                }
            };
            diff.clone().apply(&mut labels);
            tries += 1;
            match self.set_labels(name, &labels, &fingerprint, &token).await {
                Err(failure) if failure.kind == FailureKind::Conflict && tries < TRIES => {}
                result => return result.map(|()| None),
            }
        }
    }

    async fn identity(&self) -> Account {
        Account {
            id: Some(self.project.clone()),
            region: Some(self.region.clone()),
            ..Account::default()
        }
    }

    async fn check_credentials(&self) -> Option<String> {
        Some(self.token().await.err()?.message)
    }
}
