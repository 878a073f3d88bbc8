//! Flags that several commands share.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    ops::RangeInclusive,
    time::Duration,
};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use kube::Client;
use lbsteward_core::{api::Infrastructure, platform::Platform};
use strum::VariantNames;

use crate::{
    cache,
    cloud::aws::{Aws, ClusterHints, Observer},
};

#[derive(Args)]
pub struct PlatformFlag {
    /// Where the cluster runs; auto goes by OpenShift's Infrastructure, else by the Nodes
    #[arg(
        long,
        env = "LBSTEWARD_PLATFORM",
        default_value = "auto",
        ignore_case = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(["auto"].iter().chain(Platform::VARIANTS))
        .map(|name| name.to_lowercase()))]
    platform: String,
}

impl PlatformFlag {
    /// `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        self.platform.parse().ok()
    }
}

#[derive(Args)]
pub struct AwsFlags {
    /// The most AWS calls to make in a second
    #[arg(
        long,
        env = "LBSTEWARD_AWS_RATE",
        default_value = "10",
        value_name = "CALLS"
    )]
    aws_rate: NonZeroU32,

    /// The cluster's ID in AWS tags; several may be given [default: OpenShift's infrastructure name, or the one on the Nodes' instances]
    #[arg(
        long,
        env = "LBSTEWARD_CLUSTER_ID",
        value_name = "ID",
        value_delimiter = ','
    )]
    cluster_id: Vec<String>,
}

impl AwsFlags {
    pub async fn connect(
        &self,
        client: &Client,
        infrastructure: Option<&Infrastructure>,
        observer: Observer,
    ) -> anyhow::Result<Aws> {
        let mut hints = ClusterHints::default();
        hints
            .ids
            .extend(self.cluster_id.iter().filter(|id| !id.is_empty()).cloned());
        if hints.ids.is_empty() {
            hints
                .ids
                .extend(infrastructure.and_then(|it| it.status.infrastructure_name.clone()));
        }
        if hints.ids.is_empty() {
            hints.provider_ids = cache::provider_ids(client).await;
        }
        Aws::connect(
            infrastructure.and_then(Infrastructure::aws_region),
            hints,
            self.aws_rate,
            observer,
        )
        .await
    }
}

pub fn interval(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(100)..=Duration::from_hours(7 * 24);
    duration_in(text, &allowed)
}

pub fn lease_duration(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_secs(4)..=Duration::from_hours(1);
    duration_in(text, &allowed)
}

fn duration_in(text: &str, allowed: &RangeInclusive<Duration>) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let [least, most] =
        [allowed.start(), allowed.end()].map(|&limit| humantime::format_duration(limit));
    allowed
        .contains(&duration)
        .then_some(duration)
        .ok_or(format!("must be from {least} to {most}"))
}

/// `HOST:PORT`, or `:PORT` for every address.
pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let host = if text.starts_with(':') { "0.0.0.0" } else { "" };
    let addresses = format!("{host}{text}").to_socket_addrs();
    let mut addresses = addresses.map_err(|error| format!("{error}; write HOST:PORT"))?;
    addresses.next().ok_or("the host has no address".to_owned())
}
