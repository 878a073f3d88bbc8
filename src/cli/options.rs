//! Flags that several commands share.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    ops::RangeInclusive,
    time::Duration,
};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use lbsteward_core::{api::Infrastructure, platform::Platform};

#[derive(Args)]
pub struct PlatformFlag {
    /// Where the cluster runs; auto goes by OpenShift's Infrastructure, else by the Nodes
    #[arg(
        long,
        env = "LBSTEWARD_PLATFORM",
        default_value = "auto",
        ignore_case = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(Platform::NAMED.iter().map(Into::into)))
        .map(|name| name.to_lowercase()))]
    platform: String,
}

impl PlatformFlag {
    /// `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        Platform::of_name(&self.platform)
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

#[derive(Args)]
pub struct OfflinePlatform {
    #[command(flatten)]
    platform: PlatformFlag,
    /// On GCP and Azure: plan as an operator does that reads the cloud, with its rules for tags
    #[arg(long, env = "LBSTEWARD_CLOUD_API")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    cloud_api: bool,
}

impl OfflinePlatform {
    pub fn resolve(&self, infrastructure: Option<&Infrastructure>) -> Option<Platform> {
        let platform = self
            .platform
            .given()
            .or_else(|| Platform::of_infrastructure(infrastructure?))?;
        Some(if self.cloud_api {
            platform.with_api()
        } else {
            platform
        })
    }
}
