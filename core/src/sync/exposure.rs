//! Detects exposure drift: a load balancer that admits traffic on ports, or from sources, that its
//! Service, Ingress or Gateway does not declare.

use std::{collections::BTreeSet, sync::Arc};

use super::attempt::SyncAttempt;
use crate::{
    access::{Access, abbreviated_list},
    cloud::Summary,
    condition::{ConditionValue, Reason},
};

/// Undeclared traffic that a load balancer admits, or might admit.
#[derive(Debug, Clone, PartialEq)]
pub struct ExposureDrift {
    /// A condition with the status `False` if there is drift, or `Unknown` if drift cannot be ruled
    /// out.
    pub verdict: ConditionValue,
    /// The ports that the verdict is about.
    pub ports: BTreeSet<i32>,
    /// Whether the controller will remove the undeclared rule or listener when it next reconciles
    /// the object.
    pub is_repairable: bool,
    /// Whether the object has just been edited, and its controller has not had time to apply the
    /// edit.
    pub is_under_way: bool,
}

/// Compares each of the object's load balancers with what the object declares. Returns the first
/// drift that it finds, or else the first case in which drift cannot be ruled out. Returns `None`
/// if they admit only the declared traffic, or if there is nothing to compare.
pub fn drift(attempt: &SyncAttempt, balancer: &Summary) -> Option<ExposureDrift> {
    let expected = &attempt.request.expected;
    let others = balancer.others.iter().map(|it| {
        let nlb = expected
            .frontend_nlb_access
            .as_ref()
            .filter(|_| !it.is_left_behind);
        (&it.id, &it.access, nlb.unwrap_or(&expected.access))
    });
    let all = [(&balancer.id, &balancer.access, &expected.access)]
        .into_iter()
        .chain(others);
    let pairs = all.filter_map(|(id, read, declared)| Some((id, read.as_ref()?, declared)));
    // If it is uncertain what the object declares, there is nothing to compare with.
    let mut pairs = pairs.filter(|(.., declared)| declared.doubt.is_none());
    let is_under_way = !attempt.is_settled
        && attempt
            .history
            .access
            .as_ref()
            .is_some_and(|it| *it != expected.access);
    let found = pairs
        .clone()
        .find_map(|(id, read, declared)| excess(id, read, declared, is_under_way));
    found.or_else(|| pairs.find_map(|(_, read, declared)| doubt(read, declared)))
}

/// Returns the drift if the load balancer `id` admits traffic that the object does not declare.
/// `read` is the access that was read from the cloud.
fn excess(id: &str, read: &Access, declared: &Access, is_under_way: bool) -> Option<ExposureDrift> {
    let excesses = read.drift_from(declared);
    // The controller removes an undeclared listener (`sources` is `None`), and repairs the load
    // balancer's own security group. It does not repair the security groups of the targets.
    let is_repairable =
        !read.is_filtered_by_targets || excesses.iter().any(|it| it.sources.is_none());
    let fact = format!(
        "load balancer {id} allows {}, which the object does not declare",
        abbreviated_list(&excesses)
    );
    let verdict = if is_under_way {
        ConditionValue::unknown(
            Reason::Pending,
            format!("{fact}; waiting for its controller to apply the edit"),
        )
    } else if is_repairable {
        let remedy = "its controller resets its own security group and listeners when the object next changes; if this lasts, remove the rule or listener in the cloud, and see the object's Events";
        ConditionValue::no(Reason::ExposureDrift, format!("{fact}; {remedy}"))
    } else {
        let remedy = "the load balancer has no security group, so its targets' security groups decide who can connect; remove the rule there, or have the targets see the client's address";
        ConditionValue::no(Reason::ExposureDrift, format!("{fact}; {remedy}"))
    };
    (!excesses.is_empty()).then(|| ExposureDrift {
        verdict,
        ports: excesses.iter().map(|it| it.port).collect(),
        is_repairable: is_repairable && !is_under_way,
        is_under_way,
    })
}

/// Returns an `Unknown` result if the allowed sources of a port could not be read. Only the ports
/// on which the object restricts the sources matter.
fn doubt(read: &Access, declared: &Access) -> Option<ExposureDrift> {
    let why_unknown = |port: i32| -> Option<&Arc<str>> {
        let mut same = read.listeners.iter().filter(|it| it.port == port);
        same.find_map(|it| it.doubt.as_ref())
            .or(read.doubt.as_ref())
    };
    let mut ports = BTreeSet::from_iter(declared.listeners.iter().map(|it| it.port));
    ports.retain(|&it| declared.restricts(it) && why_unknown(it).is_some());
    let why = why_unknown(*ports.first()?)?;
    let message =
        format!("it is not known whether the load balancer's source ranges are in force: {why}");
    Some(ExposureDrift {
        verdict: ConditionValue::unknown(Reason::Pending, message),
        ports,
        is_repairable: false,
        is_under_way: false,
    })
}
