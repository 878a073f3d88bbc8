//! Detects resources that only one load balancer can hold at a time, such as an Elastic IP, a load
//! balancer name or a node port. A Service's use of such a resource is called a claim. If the old
//! and the new Service of a replacement have the same claim, the `BlueGreen` strategy cannot work.
//! If two IngressControllers have the same claim, the later one reports a `Conflict`.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::desired;
use crate::{
    api::IngressController,
    condition::{ConditionValue, Reason},
    frontend::service::{self, items},
    naming,
    plan::{input::PlanInput, last_admitted::LastAdmitted},
    platform::{Platform, PlatformSetup, Profile},
};

/// MetalLB's annotations for fixed addresses. They apply on every platform, because MetalLB can run
/// on any.
const METALLB_ADDRESSES: [&str; 2] = [
    "metallb.io/loadBalancerIPs",
    "metallb.universe.tf/loadBalancerIPs",
];

/// A resource that a Service asks for and that another Service may be unable to use at the same
/// time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// An annotation's key, and one item of the list in that annotation.
    Item(&'static str, String),
    /// The value of `spec.loadBalancerIP`.
    Address(String),
    NodePort(i32),
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Item(key, item) => write!(f, "{item:?} (annotation {key})"),
            Self::Address(ip) => write!(f, "the address {ip}"),
            Self::NodePort(port) => write!(f, "node port {port}"),
        }
    }
}

/// Returns the keys of the annotations whose items are claims.
pub fn annotations(profile: &Profile) -> impl Iterator<Item = &'static str> {
    let keys = profile.exclusive.iter().chain(profile.addresses);
    keys.chain(&METALLB_ADDRESSES).copied()
}

fn claims(profile: &Profile, service: &Service) -> Vec<Claim> {
    let listed = annotations(profile).flat_map(|key| {
        let items = items(service, key).into_iter();
        items.map(move |item| Claim::Item(key, item.to_owned()))
    });
    let address = service
        .spec
        .as_ref()
        .and_then(|it| it.load_balancer_ip.clone());
    let node_ports = service::ports(service).filter_map(|port| port.node_port);
    listed
        .chain(address.map(Claim::Address))
        .chain(node_ports.map(Claim::NodePort))
        .collect()
}

/// Returns the claims that `new` needs and `old` holds. An address counts only if the two Services
/// have a port in common, because Services on different ports can share an address.
fn clashes(profile: &Profile, old: &Service, new: &Service) -> Vec<Claim> {
    let shares_a_port = service::ports(new)
        .any(|a| service::ports(old).any(|b| service::port_key(a) == service::port_key(b)));
    let held = claims(profile, old);
    let mut needed = claims(profile, new);
    needed.retain(|claim| {
        let is_never_shared = match claim {
            Claim::Item(key, _) => profile.exclusive.contains(key),
            Claim::Address(_) => false,
            Claim::NodePort(_) => true,
        };
        held.contains(claim) && (is_never_shared || shares_a_port)
    });
    needed
}

/// Returns the reason why the load balancers of `old` and `new` cannot exist at the same time, if
/// there is one.
pub fn obstacle(input: PlanInput, old: &Service, new: &Service) -> Option<String> {
    let profile = input.cluster.platform.profile();
    let protocols_differ = naming::is_shard(input.controller)
        && (profile.sends_proxy_protocol)(old) != (profile.sends_proxy_protocol)(new);
    match clashes(profile, old, new).first() {
        Some(claim) => Some(format!("the old load balancer holds {claim}, which the new one needs")),
        None => protocols_differ.then(|| {
            "only one of the two would send the PROXY protocol, and the router cannot serve both".to_owned()
        }),
    }
}

/// Removes from `template`, the desired settings of one Service, the claims that another Service,
/// `holder`, still has. An annotation or address falls back to its value in `applied`, the last
/// applied settings of the Service that `template` is for. A node port is left unspecified.
pub fn omit_claims_held_by(
    profile: &Profile,
    holder: &Service,
    template: &mut Service,
    applied: &Service,
) {
    for claim in clashes(profile, holder, template) {
        let spec = template.spec.get_or_insert_default();
        match claim {
            Claim::Item(key, _) => service::copy_annotation(template, key, applied),
            Claim::Address(_) => {
                spec.load_balancer_ip = applied
                    .spec
                    .as_ref()
                    .and_then(|it| it.load_balancer_ip.clone());
            }
            Claim::NodePort(number) => {
                for port in spec.ports.iter_mut().flatten() {
                    port.node_port.take_if(|it| *it == number);
                }
            }
        }
    }
}

/// A cheap check that returns false for the many IngressControllers that cannot have a claim.
fn may_claim(controller: &IngressController, platform: PlatformSetup) -> bool {
    let spec = &controller.spec;
    let parameters = spec
        .load_balancer()
        .and_then(|it| it.provider_parameters.as_ref());
    let by_parameters = parameters.is_some_and(|it| {
        let network = it
            .aws
            .as_ref()
            .and_then(|aws| aws.network_load_balancer.as_ref());
        it.openstack.is_some() || network.is_some_and(|it| !it.eip_allocations.is_empty())
    });
    let by_settings = spec.service.as_ref().is_some_and(|it| {
        it.load_balancer_ip.is_some()
            || annotations(platform.profile()).any(|key| it.annotations.contains_key(key))
    });
    let by_ports = spec
        .ports
        .iter()
        .flatten()
        .any(|port| port.node_port.is_some());
    spec.existing_service.is_none() && (by_parameters || by_settings || by_ports)
}

/// Returns the claims of the Service that the IngressController's spec asks for.
pub fn claimed_by(controller: &IngressController, platform: PlatformSetup) -> Vec<Claim> {
    let drafted = may_claim(controller, platform).then(|| desired::draft(controller, platform));
    drafted
        .flatten()
        .map_or(Vec::new(), |service| claims(platform.profile(), &service))
}

/// Returns a key for each claim that the IngressController asks for or holds, on any platform. The
/// claims that it holds count only while `may_claim` is true of its spec. Only IngressControllers
/// that have a key in common need to be checked for a conflict.
pub fn claim_keys(controller: &IngressController) -> BTreeSet<String> {
    let platforms = Platform::NAMED
        .iter()
        .filter(|&&it| may_claim(controller, it.into()));
    let all = platforms.flat_map(|&platform| {
        let held = LastAdmitted::of(controller).and_then(|it| it.service());
        let held = held.map(|it| claims(platform.profile(), &it));
        claimed_by(controller, platform.into())
            .into_iter()
            .chain(held.unwrap_or_default())
    });
    all.map(|claim| claim.to_string()).collect()
}

/// Returns a `Conflict` if the desired Service, `template`, has a claim that another
/// IngressController holds or asked for first. `held` is this IngressController's current Service,
/// and the claims that it already has are ignored.
pub fn conflict(
    input: PlanInput,
    template: &Service,
    held: Option<&Service>,
) -> Option<ConditionValue> {
    let (platform, controller) = (input.cluster.platform, input.controller);
    let held = held.map_or(Vec::new(), |service| claims(platform.profile(), service));
    if claims(platform.profile(), template)
        .iter()
        .all(|claim| held.contains(claim))
    {
        return None;
    }
    input.observed.rivals.iter().find_map(|rival| {
        let theirs = LastAdmitted::of(rival).and_then(|it| it.service());
        let asked = precedes(rival, controller).then(|| desired::draft(rival, platform));
        let claim = (theirs.iter().chain(&asked.flatten()))
            .flat_map(|theirs| clashes(platform.profile(), theirs, template))
            .find(|claim| !held.contains(claim))?;
        let message = format!(
            "only one load balancer can hold {claim}, and IngressController {}/{} claimed it first; change one of the two",
            rival.namespace().unwrap_or("default".to_owned()),
            rival.name_any()
        );
        Some(ConditionValue::no(Reason::Conflict, message))
    })
}

/// Whether `rival` was created no later than `controller`. Creation times have a resolution of one
/// second, so the resource version breaks a tie. Objects that are read from files get both
/// values from their order in the input.
fn precedes(rival: &IngressController, controller: &IngressController) -> bool {
    let creation_order = |it: &IngressController| {
        let version = it.resource_version().and_then(|it| it.parse::<u64>().ok());
        (it.creation_timestamp(), version)
    };
    creation_order(rival) <= creation_order(controller)
}
