//! Builds each AWS load balancer's `Access`, which describes who can connect to its listeners. An
//! `Access` combines the TLS policies, attributes, targets and security group rules that the other
//! files in this folder read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use lbsteward_core::{
    access::{Access, Listener, Sources},
    api::{ListenerBasis, Scope, Setting},
    cloud::{Attributes, State},
    firewall::{CloudAnswer, Firewall, FirewallContext, Network, Targets},
};

use crate::cloud::aws::{
    call::BatchResults,
    client::Aws,
    described::{BalancerKind, ProvenBalancer},
    security_group::SecurityGroup,
};

impl Aws {
    /// Sets `summary.access` on each load balancer in `proven`, and caches its listing. An internal
    /// load balancer that the internet can reach over IPv6 also gets the scope `External`.
    ///
    /// `proven` holds the load balancers whose ownership has been checked. `attached` holds their
    /// security groups, with `None` for a group that AWS did not return. `cluster` holds this
    /// cluster's IDs.
    pub(in crate::cloud::aws) async fn add_access(
        &self,
        proven: &mut [ProvenBalancer<'_>],
        attached: &BatchResults<Option<SecurityGroup>>,
        cluster: &BTreeSet<String>,
    ) {
        self.add_encryption(proven).await;
        self.add_attributes(proven).await;
        self.add_targets(proven).await;
        let firewall = self.firewall(proven, attached, cluster).await;
        let networks = self.networks(proven, cluster).await;
        let (mut all_sources, mut all_access) = (Vec::<Sources>::new(), Vec::new());
        for it in proven {
            let mut access = Access {
                listeners: listeners(it, &firewall, &networks),
                doubt: it.unlisted.clone(),
                settings: settings(it),
                is_filtered_by_targets: it.described.is_filtered_by_targets(),
                ..Access::default()
            };
            match &it.listing.attributes {
                _ if !it.described.is_internal_with_ipv6() => {}
                Some(Ok(attributes)) if attributes.admits_internet_gateway => {
                    it.balancer.summary.scope = Scope::External;
                }
                Some(Err(why)) => {
                    let why = format!(
                        "the internet may reach it over IPv6, as its attribute ipv6.deny_all_igw_traffic is not known: {why}"
                    );
                    access.scope_doubt = Some(why.into());
                }
                _ => {}
            }
            for listener in &mut access.listeners {
                listener.sources = intern(&mut all_sources, listener.sources.clone());
            }
            it.balancer.summary.access = Some(intern(&mut all_access, Arc::new(access)));
            cache_listing(it, &firewall);
        }
    }
}

/// Returns a clone of an equal value from `earlier`, or else adds `value` to `earlier` and returns
/// it. The values are reference-counted, so load balancers with equal values share the memory.
fn intern<T: Clone + PartialEq>(earlier: &mut Vec<T>, value: T) -> T {
    earlier
        .iter()
        .find(|it| **it == value)
        .cloned()
        .unwrap_or_else(|| {
            earlier.push(value.clone());
            value
        })
}

/// Returns the load balancer's listeners, each with the sources that the security groups allow.
fn listeners(
    proven: &mut ProvenBalancer,
    firewall: &Firewall,
    networks: &BatchResults<Network>,
) -> Vec<Listener> {
    let described = proven.described;
    let context = FirewallContext {
        firewall,
        named: &proven.lookup.named_groups,
        has_ipv6: described.has_ipv6,
        is_public: described.scope == Scope::External,
        subnets: &described.subnets,
    };
    let network = described.is_filtered_by_targets().then(|| {
        let answer = described.vpc.as_ref().and_then(|it| networks.get(it));
        proven.known(answer, "the NLB's VPC")
    });
    let listeners = proven.listing.listeners.iter().map(|it| {
        let reach = match &network {
            Some(network) => context.through_targets(&it.targets, network.clone(), it.protocol),
            None => context.through_groups(&described.security_groups, it.protocol, it.port),
        };
        Listener {
            port: it.port,
            protocol: it.protocol,
            sources: reach.sources,
            doubt: reach.doubt,
            encryption: it.encryption.clone(),
            basis: ListenerBasis::ReadBack,
        }
    });
    listeners.collect()
}

/// Returns whether each setting, such as access logs, is on. The values are unknown unless a policy
/// requires a setting. A Classic load balancer has no deletion protection.
fn settings(proven: &ProvenBalancer) -> BTreeMap<Setting, CloudAnswer<bool>> {
    let attributes = proven.listing.attributes.clone();
    let attributes = attributes.filter(|_| proven.lookup.reads_settings);
    let attributes = attributes.unwrap_or_else(|| Err("it has not been read".into()));
    let is_on = |get: fn(Attributes) -> bool| attributes.clone().map(get);
    let mut settings = BTreeMap::from([(Setting::AccessLogs, is_on(|it| it.has_access_logs))]);
    if proven.described.kind != BalancerKind::Classic {
        settings.insert(
            Setting::DeletionProtection,
            is_on(|it| it.has_deletion_protection),
        );
    }
    settings
}

/// Stores the listing (the load balancer's listeners, parts and attributes) in `balancer.parts`, so
/// that the next read can reuse it.
fn cache_listing(proven: &mut ProvenBalancer, firewall: &Firewall) {
    let mut listing = std::mem::take(&mut proven.listing);
    for listener in &mut listing.listeners {
        // If one of the targets' cached security groups no longer exists, the targets have been
        // given other groups. Forget the targets, so that they are read again.
        let mut known = listener.targets.known.iter();
        if known.any(|it| !firewall.groups.contains_key(&*it.group)) {
            listener.targets = Targets::default();
        }
    }
    // Cache the listing only if the load balancer is active and has a listener. Otherwise it may
    // still be under construction, and more listeners may appear.
    let is_complete = proven.balancer.state == State::Active && !listing.listeners.is_empty();
    proven.balancer.parts = is_complete.then(|| Arc::new(listing));
}
