//! Flags that several commands share.

use std::{ops::RangeInclusive, path::PathBuf, time::Duration};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use glob::Pattern;
use ipnet::IpNet;
use lbsteward_core::{
    api::Infrastructure,
    platform::{Platform, PlatformSetup},
    site::{PRIVATE_RANGES, Site},
};

use super::output::TextOrJson;

#[derive(Args)]
pub struct PlatformName {
    /// Where the cluster runs; auto goes by OpenShift's Infrastructure, else by the Nodes if it can ask a cluster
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

impl PlatformName {
    /// `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        Platform::of_name(&self.platform)
    }
}

#[derive(Args)]
pub struct PlatformFlag {
    #[command(flatten)]
    name: PlatformName,

    /// The networks that count as internal: for a load balancer's address where the cloud is not read, and for exposure --from
    #[arg(
        long,
        env = "LBSTEWARD_INTERNAL_RANGES",
        value_name = "CIDRS",
        value_delimiter = ','
    )]
    #[arg(default_value = PRIVATE_RANGES, value_parser = network)]
    internal_ranges: Vec<IpNet>,

    /// An IngressClass or GatewayClass that lbsteward does not know, and that builds no load balancer; may be repeated
    #[arg(
        long,
        env = "LBSTEWARD_PASSIVE_CLASS",
        value_name = "NAME",
        value_delimiter = ','
    )]
    passive_class: Vec<String>,
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    text.trim()
        .parse()
        .or(Err("write a network such as 10.0.0.0/8"))
}

impl PlatformFlag {
    pub fn site(&self) -> Site {
        Site {
            internal_ranges: self.internal_ranges.clone(),
            passive_classes: self.passive_class.clone(),
        }
    }

    /// `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        self.name.given()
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

#[derive(Args)]
pub struct OfflinePlatform {
    #[command(flatten)]
    pub platform: PlatformFlag,
    /// On GCP and Azure: plan as an operator does that reads the cloud, with its rules for tags
    #[arg(long, env = "LBSTEWARD_CLOUD_API")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    cloud_api: bool,
}

impl OfflinePlatform {
    /// `stated` is the platform that a ClusterInfo names.
    pub fn resolve(
        &self,
        stated: Option<Platform>,
        infrastructure: Option<&Infrastructure>,
    ) -> Option<PlatformSetup> {
        let platform = self
            .platform
            .given()
            .or(stated)
            .or_else(|| Platform::of_infrastructure(infrastructure?))?;
        Some(platform.with_cloud_api(self.cloud_api))
    }
}

#[derive(Args)]
pub struct FilesFlag {
    /// A YAML or JSON file, a directory of them, or - for stdin; may be repeated
    #[arg(
        short,
        long,
        env = "LBSTEWARD_FILENAME",
        required = true,
        value_name = "PATH"
    )]
    pub filename: Vec<PathBuf>,
}

/// What `check` reads.
#[derive(Args)]
pub struct RepositoryFlags {
    /// A YAML or JSON file, a directory to search for manifests, or - for stdin; may be repeated
    #[arg(short, long, env = "LBSTEWARD_FILENAME", value_name = "PATH")]
    #[arg(required_unless_present = "kustomize")]
    pub filename: Vec<PathBuf>,

    /// A directory with a kustomization, which `kubectl kustomize` builds; add the policies with -f
    #[arg(short, long, env = "LBSTEWARD_KUSTOMIZE", value_name = "DIR")]
    pub kustomize: Option<PathBuf>,

    /// Files and directories to leave out of those that -f finds, such as 'test/**' or '*.tmpl.yaml'; may be repeated
    #[arg(long, env = "LBSTEWARD_EXCLUDE", value_name = "GLOB", value_parser = glob)]
    pub exclude: Vec<Pattern>,
}

/// Paths are matched without a leading `./` or a trailing `/`.
fn glob(text: &str) -> Result<Pattern, glob::PatternError> {
    Pattern::new(text.trim_start_matches("./").trim_end_matches('/'))
}

#[derive(Args)]
pub struct OutputFlag {
    /// How to print the result
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    pub output: TextOrJson,
}

#[derive(Args)]
pub struct NamespaceFlag {
    /// The object's namespace [default: the kubeconfig's]
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE", value_parser = object_name)]
    namespace: Option<String>,
}

impl NamespaceFlag {
    pub fn or_default(&self, client: &kube::Client) -> String {
        self.namespace
            .clone()
            .unwrap_or_else(|| client.default_namespace().to_owned())
    }
}

/// Anything else would change the path of the request that it goes into.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_name = lbsteward_core::api::validate::is_dns_name(text);
    is_name
        .then(|| text.to_owned())
        .ok_or("a name has lower-case letters, digits, \"-\" and \".\"".to_owned())
}
