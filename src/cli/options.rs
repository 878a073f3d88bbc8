//! Command-line flags and value parsers that several commands share. The doc comments on the flags
//! are their `--help` text.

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
    site::{PRIVATE_RANGES, SiteSettings},
};

use super::output::TextOrJson;

/// The `--platform` flag.
#[derive(Args)]
pub struct PlatformName {
    /// The platform that the cluster runs on
    ///
    /// With auto, the platform comes from OpenShift's Infrastructure object, or else from the
    /// cluster's Nodes. `check` and `render` do not connect to a cluster, so they need an
    /// Infrastructure object or the output of `import cluster` among their files.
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
    /// Returns the platform that the user chose, or `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        Platform::of_name(&self.platform)
    }
}

/// `--platform`, and the flags that describe the cluster's networks and classes.
#[derive(Args)]
pub struct PlatformFlag {
    #[command(flatten)]
    name: PlatformName,

    /// The networks that count as internal, separated by commas
    ///
    /// On a platform where lbsteward does not use the cloud's API, a load balancer with an IP
    /// address outside these networks counts as public. `exposure --from` assumes that only
    /// addresses inside them can reach an internal load balancer.
    #[arg(
        long,
        env = "LBSTEWARD_INTERNAL_RANGES",
        value_name = "CIDRS",
        value_delimiter = ','
    )]
    #[arg(default_value = PRIVATE_RANGES, value_parser = network)]
    internal_ranges: Vec<IpNet>,

    /// An IngressClass or GatewayClass that creates no load balancer; may be repeated
    ///
    /// Use this for a class that lbsteward does not recognize. Otherwise it reports the Ingresses
    /// and Gateways of that class as unknown.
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
    /// Returns the values of `--internal-ranges` and `--passive-class`.
    pub fn site(&self) -> SiteSettings {
        SiteSettings {
            internal_ranges: self.internal_ranges.clone(),
            passive_classes: self.passive_class.clone(),
        }
    }

    /// Returns the platform that the user chose, or `None` for `auto`.
    pub fn given(&self) -> Option<Platform> {
        self.name.given()
    }
}

/// Parses a duration between 100 milliseconds and a week.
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

/// The platform flags of `check` and `render`, which have no cluster to detect the platform from.
#[derive(Args)]
pub struct OfflinePlatform {
    #[command(flatten)]
    pub platform: PlatformFlag,
    /// Assume that the operator uses the Google Cloud or Azure API, and apply that cloud's rules
    /// for tags
    #[arg(long, env = "LBSTEWARD_CLOUD_API")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    cloud_api: bool,
}

impl OfflinePlatform {
    /// Returns the platform from `--platform`, or else from `cluster_info`, or else from
    /// `infrastructure`. `cluster_info` is the platform in the ClusterInfo document that `import
    /// cluster` writes.
    pub fn resolve(
        &self,
        cluster_info: Option<Platform>,
        infrastructure: Option<&Infrastructure>,
    ) -> Option<PlatformSetup> {
        let platform = self
            .platform
            .given()
            .or(cluster_info)
            .or_else(|| Platform::of_infrastructure(infrastructure?))?;
        Some(platform.with_cloud_api(self.cloud_api))
    }
}

/// The `-f` flag of `render` and `diff`.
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

/// The flags that select the input of `check`.
#[derive(Args)]
pub struct RepositoryFlags {
    /// A YAML or JSON file, a directory to search for manifests, or - for stdin; may be repeated
    #[arg(short, long, env = "LBSTEWARD_FILENAME", value_name = "PATH")]
    #[arg(required_unless_present = "kustomize")]
    pub filename: Vec<PathBuf>,

    /// A directory to build with `kubectl kustomize`; use -f to add policies that it does not
    /// include
    #[arg(short, long, env = "LBSTEWARD_KUSTOMIZE", value_name = "DIR")]
    pub kustomize: Option<PathBuf>,

    /// Skip matching files and directories when searching a directory given with -f, such as
    /// 'test/**' or '*.tmpl.yaml'; may be repeated
    #[arg(long, env = "LBSTEWARD_EXCLUDE", value_name = "GLOB", value_parser = glob)]
    pub exclude: Vec<Pattern>,
}

/// Parses an `--exclude` pattern. A leading `./` and a trailing `/` are removed, because the paths
/// that the pattern is matched against have neither.
fn glob(text: &str) -> Result<Pattern, glob::PatternError> {
    Pattern::new(text.trim_start_matches("./").trim_end_matches('/'))
}

/// The `-o` flag of a command that prints text or JSON.
#[derive(Args)]
pub struct OutputFlag {
    /// The output format
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    pub output: TextOrJson,
}

/// The `-n` flag of a command that acts on one object.
#[derive(Args)]
pub struct NamespaceFlag {
    /// The object's namespace [default: the namespace of the kubeconfig context]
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

/// Accepts only a valid Kubernetes object name. The name becomes part of a request URL, where other
/// characters could change the path.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_name = lbsteward_core::api::validate::is_dns_name(text);
    is_name
        .then(|| text.to_owned())
        .ok_or("a name may contain only lower-case letters, digits, \"-\" and \".\"".to_owned())
}
