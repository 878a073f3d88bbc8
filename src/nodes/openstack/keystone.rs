//! Parses OpenStack's `clouds.yaml`, and gets and revokes tokens with the Keystone v3 identity API.

use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use lbsteward_core::condition::ConditionValue;
use reqwest::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::nodes::{credentials::Credentials, http};

/// How long before its expiry a token is renewed, so that it does not expire in the middle of a
/// listing. A short-lived token is renewed after half of its lifetime instead.
const RENEW_BEFORE: SignedDuration = SignedDuration::from_secs(60);
/// The name of this operation in error messages.
const CALL: &str = "logging in to Keystone";

/// The contents of `clouds.yaml`.
#[derive(Deserialize)]
struct File {
    /// The clouds by name. An entry is `None` if it is empty in the file. An empty entry is an
    /// error only if it is the cloud that lbsteward uses.
    clouds: BTreeMap<String, Option<CloudEntry>>,
}

/// One cloud in `clouds.yaml`.
#[derive(Deserialize)]
pub struct CloudEntry {
    #[serde(default)]
    auth: Auth,
    pub region_name: Option<String>,
    /// Which endpoints of the service catalog to use: `public` (the default), `internal` or
    /// `admin`.
    interface: Option<String>,
    /// The older name of `interface`.
    endpoint_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Auth {
    auth_url: String,
    username: Option<String>,
    user_id: Option<String>,
    password: Option<String>,
    project_name: Option<String>,
    project_id: Option<String>,
    tenant_name: Option<String>,
    tenant_id: Option<String>,
    domain_name: Option<String>,
    domain_id: Option<String>,
    user_domain_name: Option<String>,
    user_domain_id: Option<String>,
    project_domain_name: Option<String>,
    project_domain_id: Option<String>,
    application_credential_id: Option<String>,
    application_credential_name: Option<String>,
    application_credential_secret: Option<String>,
}

/// A Keystone token, with the Nova endpoints from its service catalog.
pub struct Token {
    pub secret: String,
    renew_at: Timestamp,
    /// Nova's address in each region.
    pub compute: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct TokenResponse {
    token: IssuedToken,
}

#[derive(Deserialize)]
struct IssuedToken {
    expires_at: Timestamp,
    #[serde(default)]
    catalog: Vec<CatalogEntry>,
}

#[derive(Deserialize)]
struct CatalogEntry {
    #[serde(rename = "type")]
    kind: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: String,
    region_id: Option<String>,
    region: Option<String>,
    url: String,
}

impl Token {
    pub fn is_expiring(&self) -> bool {
        Timestamp::now() >= self.renew_at
    }
}

impl CloudEntry {
    /// Reads the cloud called `name` from the Secret's `clouds.yaml`. Without a name, uses the only
    /// cloud in the file, or else the one called `openstack`.
    pub fn of(credentials: &Credentials, name: Option<&str>) -> Result<Self, ConditionValue> {
        // Report only the line number, because the parser's message could quote a password.
        let mut file: File =
            serde_saphyr::from_str(credentials.text("clouds.yaml")?).map_err(|error| {
                let line = error
                    .location()
                    .map(|location| format!(" near line {}", location.line()));
                credentials.invalid(&format!(
                    "clouds.yaml is malformed{}",
                    line.unwrap_or_default()
                ))
            })?;
        let only = file
            .clouds
            .keys()
            .next()
            .filter(|_| file.clouds.len() == 1)
            .cloned();
        let name = name
            .map(str::to_owned)
            .or(only)
            .unwrap_or("openstack".to_owned());
        let cloud = file.clouds.remove(&name).flatten();
        let mut cloud = cloud.ok_or_else(|| {
            credentials.invalid(&format!(
                "clouds.yaml has no cloud {name:?}; set spec.openstack.cloud"
            ))
        })?;
        cloud.auth.normalize();
        let Auth {
            auth_url,
            password,
            application_credential_secret,
            ..
        } = &cloud.auth;
        if auth_url.is_empty()
            || password
                .as_ref()
                .or(application_credential_secret.as_ref())
                .is_none()
        {
            return Err(credentials.invalid(
                "clouds.yaml needs auth_url, and a password or an application credential",
            ));
        }
        Ok(cloud)
    }

    pub fn auth_url(&self) -> &str {
        &self.auth.auth_url
    }

    fn tokens_url(&self) -> String {
        format!(
            "{}/v3/auth/tokens",
            self.auth
                .auth_url
                .trim_end_matches('/')
                .trim_end_matches("/v3")
        )
    }

    pub async fn log_in(&self, http: &Client) -> Result<Token, ConditionValue> {
        let response = http::expect_success(
            CALL,
            http.post(self.tokens_url()).json(&self.auth.request()),
        )
        .await?;
        let secret = response
            .headers()
            .get("X-Subject-Token")
            .and_then(|value| value.to_str().ok())
            .map(str::to_owned);
        let IssuedToken {
            expires_at,
            catalog,
        } = http::json::<TokenResponse>(CALL, response).await?.token;
        // Older files spell the interfaces `publicURL`, `internalURL` and `adminURL`.
        let interface = self
            .interface
            .as_deref()
            .or(self.endpoint_type.as_deref())
            .unwrap_or("public")
            .trim_end_matches("URL");
        let endpoints = catalog
            .into_iter()
            .filter(|entry| entry.kind == "compute")
            .flat_map(|entry| entry.endpoints);
        let compute: BTreeMap<_, _> = endpoints
            .filter(|endpoint| endpoint.interface == interface)
            .map(|endpoint| {
                (
                    endpoint.region_id.or(endpoint.region).unwrap_or_default(),
                    endpoint.url,
                )
            })
            .collect();
        if compute.is_empty() {
            return Err(http::denied(
                CALL,
                "the catalog has no compute endpoint; is a project given?",
            ));
        }
        let margin = RENEW_BEFORE.min(expires_at.duration_since(Timestamp::now()) / 2);
        Ok(Token {
            secret: secret.ok_or_else(|| http::unreachable(CALL, "the answer has no token"))?,
            renew_at: expires_at.checked_sub(margin).unwrap_or(expires_at),
            compute,
        })
    }

    /// Revokes a token. Errors are ignored, because the token expires anyway.
    pub async fn revoke(&self, http: &Client, Token { secret, .. }: &Token) {
        let _ = http
            .delete(self.tokens_url())
            .header("X-Auth-Token", secret)
            .header("X-Subject-Token", secret)
            .send()
            .await;
    }
}

impl Auth {
    /// Normalizes the fields as OpenStack's own client does: an empty value counts as unset, and
    /// "tenant" is the older word for "project".
    fn normalize(&mut self) {
        for field in [
            &mut self.username,
            &mut self.user_id,
            &mut self.password,
            &mut self.project_name,
            &mut self.project_id,
            &mut self.tenant_name,
            &mut self.tenant_id,
            &mut self.domain_name,
            &mut self.domain_id,
            &mut self.user_domain_name,
            &mut self.user_domain_id,
            &mut self.project_domain_name,
            &mut self.project_domain_id,
            &mut self.application_credential_id,
            &mut self.application_credential_name,
            &mut self.application_credential_secret,
        ] {
            field.take_if(|value| value.is_empty());
        }
        self.project_name = self.project_name.take().or(self.tenant_name.take());
        self.project_id = self.project_id.take().or(self.tenant_id.take());
    }

    /// Returns the body of the request for a token.
    fn request(&self) -> Value {
        // The arguments are the user's or the project's own domain. If neither is set, use the
        // general `domain_id` or `domain_name`, and then the default domain.
        let domain = |id: &Option<String>, name: &Option<String>| match (
            id,
            name,
            &self.domain_id,
            &self.domain_name,
        ) {
            (Some(id), ..) | (None, None, Some(id), _) => json!({"id": id}),
            (_, Some(name), ..) | (.., Some(name)) => json!({"name": name}),
            _ => json!({"id": "default"}),
        };
        let named = |id: &Option<String>, name: &Option<String>, domain: Value| match id {
            Some(id) => json!({"id": id}),
            None => json!({"name": name, "domain": domain}),
        };
        let mut user = named(
            &self.user_id,
            &self.username,
            domain(&self.user_domain_id, &self.user_domain_name),
        );
        // An application credential is tied to a project, and Keystone rejects a request that also
        // specifies a scope.
        if let Some(secret) = &self.application_credential_secret {
            let credential = match &self.application_credential_id {
                Some(id) => json!({"id": id, "secret": secret}),
                None => {
                    json!({"name": self.application_credential_name, "user": user, "secret": secret})
                }
            };
            return json!({"auth": {"identity": {"methods": ["application_credential"], "application_credential": credential}}});
        }
        // A project without a domain of its own is looked up in the user's domain.
        let project_domain = match (&self.project_domain_id, &self.project_domain_name) {
            (None, None) => domain(&self.user_domain_id, &self.user_domain_name),
            (id, name) => domain(id, name),
        };
        user["password"] = json!(self.password);
        let mut auth = json!({"identity": {"methods": ["password"], "password": {"user": user}}});
        if self.project_id.is_some() || self.project_name.is_some() {
            auth["scope"] =
                json!({"project": named(&self.project_id, &self.project_name, project_domain)});
        }
        json!({"auth": auth})
    }
}
