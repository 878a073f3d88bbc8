//! The result of one sync of a load balancer, which reads its tags from the cloud, corrects them
//! and reads them back. The reconcile builds the object's status from this result.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::{exposure::ExposureDrift, tag_snapshot::TagSnapshot};
use crate::{
    api::Scope,
    cloud::{Failure, Summary, TagDifference},
    condition::{ConditionValue, Reason},
    platform::PlatformSetup,
};

/// What one sync found out about a load balancer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub read_at: Timestamp,
    pub balancer: Option<Summary>,
    /// The value of the `LoadBalancerReady` condition.
    pub exists: ConditionValue,
    /// The value of the `TagsSynced` condition.
    pub tags: ConditionValue,
    /// Where the resources that were read differ from the expected tags.
    pub differences: Vec<TagDifference>,
    /// Whether every resource of the load balancer was read.
    pub is_whole: bool,
    /// Whether the condition in `tags` is final, so that waiting will not change it. That happens,
    /// for example, because a setting of the controller overrides a tag.
    pub is_final: bool,
    /// Whether every tag that lbsteward has stopped managing is confirmed as removed or restored on
    /// every resource, and will stay so.
    pub cleared: bool,
    /// Whether only the load balancer's controller can fix what is wrong.
    pub needs_controller: bool,
    /// Set if the load balancer admits more traffic than the object declares, or might do so.
    pub exposure: Option<Box<ExposureDrift>>,
    /// The health of the targets, if the request asked for it.
    pub health: Option<Health>,
}

/// What is known of one object's load balancer.
#[derive(Debug, Clone, Default)]
pub struct LastSync {
    /// The last report. It is present only if it was made for exactly the tags that are currently
    /// expected.
    pub report: Option<Report>,
    /// The load balancer as it was last read, whichever tags were expected at that time.
    pub balancer: Option<Summary>,
    /// The values in the cloud of the tag keys that an earlier reconcile asked about.
    pub tag_snapshot: Option<TagSnapshot>,
    /// The controller's error message, if its last attempt to apply the object failed.
    pub provisioning_error: Option<String>,
}

impl Report {
    /// Whether the controller would remove an undeclared rule or listener if it reconciled the
    /// object again.
    pub fn has_repairable_exposure(&self) -> bool {
        self.exposure.as_ref().is_some_and(|it| it.is_repairable)
    }
}

impl LastSync {
    pub fn scope(&self) -> Option<Scope> {
        self.balancer.as_ref().map(|it| it.scope)
    }
}

/// The health of a load balancer's targets, as the cloud reports it.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// The ports that have at least one healthy target.
    Healthy(BTreeSet<i32>),
    /// Why the health could not be read, such as an action that the cloud denied.
    Unreadable(String),
}

impl From<Result<BTreeSet<i32>, Failure>> for Health {
    fn from(answer: Result<BTreeSet<i32>, Failure>) -> Self {
        match answer {
            Ok(ports) => Self::Healthy(ports),
            Err(failure) => Self::Unreadable(failure.message),
        }
    }
}

/// Returns the `LoadBalancerReady` condition for an active load balancer.
pub fn provisioned(platform: PlatformSetup, balancer: &Summary) -> ConditionValue {
    let cloud = platform.profile().cloud_name;
    ConditionValue::yes(
        Reason::Provisioned,
        format!("{cloud} has load balancer {}", balancer.id),
    )
}
