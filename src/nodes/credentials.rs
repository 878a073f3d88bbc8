//! Reads the credentials for OpenStack, vCenter or a Cluster API management cluster from a Secret.
//! Problems are returned as condition values for the NodeMetadata's status.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use lbsteward_core::{
    api::SecretName,
    condition::{ConditionValue, Reason},
};

use crate::kube::client::{cause, within_deadline};

/// A Secret's data. This type does not implement `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    /// The text `Secret namespace/name`, for messages.
    name: String,
    data: BTreeMap<String, Vec<u8>>,
}

impl Credentials {
    pub async fn read(
        client: &Client,
        SecretName { namespace, name }: &SecretName,
    ) -> Result<Self, ConditionValue> {
        let secret =
            within_deadline(Api::<Secret>::namespaced(client.clone(), namespace).get(name)).await;
        let name = format!("Secret {namespace}/{name}");
        let secret = secret.map_err(|error| {
            ConditionValue::no(
                Reason::InvalidCredentials,
                format!("{name} cannot be read: {}", cause(&error)),
            )
        })?;
        let data = secret
            .data
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, value.0));
        Ok(Self {
            name,
            data: data.collect(),
        })
    }

    pub fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.data.get(key).map(Vec::as_slice)
    }

    /// Returns the value of `key` as text, without the trailing line break that `echo` and editors
    /// add.
    pub fn text(&self, key: &str) -> Result<&str, ConditionValue> {
        let text = self.bytes(key).and_then(|bytes| str::from_utf8(bytes).ok());
        text.map(|text| text.trim_end_matches(['\r', '\n']))
            .ok_or_else(|| self.invalid(&format!("it has no text under the key {key}")))
    }

    /// Returns the condition for an unusable Secret. `problem` must not quote the Secret's
    /// contents.
    pub fn invalid(&self, problem: &str) -> ConditionValue {
        ConditionValue::no(
            Reason::InvalidCredentials,
            format!("{} cannot be used: {problem}", self.name),
        )
    }
}
