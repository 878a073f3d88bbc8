//! Chooses an Azure credential from the environment variables that are set, as Microsoft's SDKs for
//! other languages do.

use std::sync::Arc;

use azure_core::{
    cloud::{CloudConfiguration, CustomConfiguration},
    credentials::TokenCredential,
    http::ClientOptions,
};
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use reqwest::Url;

pub const ADVICE: &str = "no Azure credentials are available; set AZURE_TENANT_ID and AZURE_CLIENT_ID with AZURE_FEDERATED_TOKEN_FILE or \
                          AZURE_CLIENT_SECRET, or run az login; an AZURE_AUTHORITY_HOST has to be https";

/// Returns a credential for workload identity, a client secret or the Azure CLI, in that order of
/// preference. `endpoint` is the origin of Azure Resource Manager.
pub fn from_environment(endpoint: &Url) -> azure_core::Result<Arc<dyn TokenCredential>> {
    let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    let cloud = authority(endpoint, variable("AZURE_AUTHORITY_HOST"));
    let client_options = ClientOptions {
        cloud: Some(Arc::new(cloud)),
        ..ClientOptions::default()
    };
    Ok(if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
            credential_options: ClientAssertionCredentialOptions { client_options },
            ..WorkloadIdentityCredentialOptions::default()
        }))?
    } else if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        let [tenant, client] =
            ["AZURE_TENANT_ID", "AZURE_CLIENT_ID"].map(|name| variable(name).unwrap_or_default());
        let options = ClientSecretCredentialOptions { client_options };
        ClientSecretCredential::new(&tenant, client, secret.into(), Some(options))?
    } else {
        AzureCliCredential::new(None)?
    })
}

/// Chooses the login service: `given_host` if set, or else the service that belongs to `endpoint`.
/// Each national cloud has its own login service, and rejects tokens from the others.
fn authority(endpoint: &Url, given_host: Option<String>) -> CloudConfiguration {
    if let Some(host) = given_host {
        let mut custom = CustomConfiguration::default();
        custom.authority_host = host;
        return custom.into();
    }
    match endpoint.host_str() {
        Some("management.usgovcloudapi.net") => CloudConfiguration::AzureGovernment,
        Some("management.chinacloudapi.cn") => CloudConfiguration::AzureChina,
        _ => CloudConfiguration::AzurePublic,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_national_cloud_gets_its_own_authority_unless_one_is_given() {
        for (host, expected) in [
            ("management.azure.com", CloudConfiguration::AzurePublic),
            (
                "management.usgovcloudapi.net",
                CloudConfiguration::AzureGovernment,
            ),
            (
                "management.chinacloudapi.cn",
                CloudConfiguration::AzureChina,
            ),
        ] {
            let endpoint = format!("https://{host}").parse().unwrap();
            assert_eq!(authority(&endpoint, None), expected);
            let given = authority(&endpoint, Some("https://127.0.0.1:1".to_owned()));
            assert!(
                matches!(given, CloudConfiguration::Custom(it) if it.authority_host == "https://127.0.0.1:1")
            );
        }
    }
}
