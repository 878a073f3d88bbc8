//! Chooses Microsoft's credential by the variables that are set, as its other SDKs do.

use std::sync::Arc;

use azure_core::credentials::TokenCredential;
use azure_identity::{AzureCliCredential, ClientSecretCredential, WorkloadIdentityCredential};

pub const ADVICE: &str = "no Azure credentials can be had; set AZURE_TENANT_ID and AZURE_CLIENT_ID with AZURE_FEDERATED_TOKEN_FILE or \
                          AZURE_CLIENT_SECRET, or run az login; an AZURE_AUTHORITY_HOST has to be https";

pub fn from_environment() -> azure_core::Result<Arc<dyn TokenCredential>> {
    let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    Ok(if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        WorkloadIdentityCredential::new(None)?
    } else if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        let [tenant, client] =
            ["AZURE_TENANT_ID", "AZURE_CLIENT_ID"].map(|name| variable(name).unwrap_or_default());
        ClientSecretCredential::new(&tenant, client, secret.into(), None)?
    } else {
        AzureCliCredential::new(None)?
    })
}
