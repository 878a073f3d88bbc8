//! What is to be checked in the cloud for a Service, and what came of the check.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::Service,
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;

use super::{Ledger, Reason, Verdict, service::address};
use crate::{
    api::{AwsType, Scope},
    platform::{Platform, aws},
    tags::{self, Pairs, TagKey},
};

/// Cloud controllers look at a Service only when it changes, so a change here makes them look.
pub const NUDGE: &str = "lbsteward.io/resync-requested";
const NUDGE_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// Derived from a stored Service alone, so the ledger is always written before the cloud is.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub namespace: String,
    pub service: String,
    pub uid: String,
    pub address: String,
    pub kind: AwsType,
    /// With their node ports. A change gives an NLB new listeners or target groups.
    pub ports: BTreeSet<(i32, Option<i32>)>,
    pub tags: Pairs,
    pub removing: BTreeSet<TagKey>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Balancer {
    pub id: String,
    pub kind: AwsType,
    pub scope: Scope,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub read_at: Timestamp,
    pub balancer: Option<Balancer>,
    /// Becomes `LoadBalancerReady`.
    pub exists: Verdict,
    /// Becomes `TagsSynced`.
    pub tags: Verdict,
    /// The keys being removed were seen gone from every part, and will not come back.
    pub cleared: bool,
    /// Only the Service's cloud controller can mend what is wrong.
    pub needs_controller: bool,
    /// Only where a plan asked for it.
    pub health: Option<Health>,
}

/// What the cloud says of a load balancer's targets.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// The ports that have at least one healthy target.
    Healthy(BTreeSet<i32>),
    Denied(String),
    Unreadable(String),
}

impl Balancer {
    pub fn found(&self) -> Verdict {
        Verdict::yes(
            Reason::Provisioned,
            format!("AWS has load balancer {}", self.id),
        )
    }
}

impl Target {
    /// `None` where there is nothing to check, or nothing yet.
    pub fn of(service: &Service, platform: Platform) -> Option<Self> {
        if !platform.profile().has_tag_api() || service.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let ledger = Ledger::for_platform(service, platform).ok()?;
        Some(Self {
            // The owner's value is written back for a key that was ours.
            tags: ledger
                .displaced
                .into_iter()
                .chain(ledger.relied_on)
                .chain(tags::values(&ledger.tags))
                .collect(),
            removing: ledger.removing,
            ..Self::located(service)?
        })
    }

    /// Enough to find the load balancer, with no tags to check.
    pub fn located(service: &Service) -> Option<Self> {
        let ports = service
            .spec
            .iter()
            .flat_map(|spec| spec.ports.iter().flatten());
        Some(Self {
            address: address(service)?.to_owned(),
            namespace: service.namespace()?,
            service: service.name_any(),
            uid: service.uid()?,
            kind: aws::requested_type(service),
            ports: ports.map(|port| (port.port, port.node_port)).collect(),
            tags: Pairs::new(),
            removing: BTreeSet::new(),
        })
    }
}

/// Acts on a report about `service` as it is stored.
pub fn follow_up(service: &mut Service, ledger: &mut Ledger, report: &Report, now: Timestamp) {
    if report.cleared {
        ledger.removing.clear();
    }
    if report.tags.holds() {
        let Ledger {
            displaced, tags, ..
        } = ledger;
        displaced.retain(|key, _| tags.contains_key(key.as_str()));
    }
    let annotations = service.annotations_mut();
    let last = annotations.get(NUDGE).and_then(|time| time.parse().ok());
    if report.needs_controller {
        if last.is_none_or(|last| now.duration_since(last).abs() >= NUDGE_AGAIN_AFTER) {
            annotations.insert(NUDGE.to_owned(), now.to_string());
        }
    } else if report.tags.holds() {
        annotations.remove(NUDGE);
    }
}
