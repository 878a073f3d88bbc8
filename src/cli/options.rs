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
use lbsteward_core::platform::Platform;
use strum::VariantNames;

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
