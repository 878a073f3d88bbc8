//! The result of one sync of a load balancer's tags.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::{exposure::ExposureDrift, inspection::Inspection};
use crate::{
    api::Scope,
    cloud::{Failure, Summary, TagDifference},
    condition::{ConditionValue, Reason},
    platform::PlatformSetup,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub read_at: Timestamp,
    pub balancer: Option<Summary>,
    /// Becomes `LoadBalancerReady`.
    pub exists: ConditionValue,
    /// Becomes `TagsSynced`.
    pub tags: ConditionValue,
    /// Where the resources that were read differ from the expected tags.
    pub differences: Vec<TagDifference>,
    /// Every resource was read.
    pub is_whole: bool,
    /// What keeps `tags` from holding is the controller's own setting, which no wait will change.
    pub is_final: bool,
    /// The returning keys were seen as they should be on every part, and will stay so.
    pub cleared: bool,
    /// Only the Service's cloud controller can mend what is wrong.
    pub needs_controller: bool,
    /// The cloud lets in more than the object declares, or may do so.
    pub exposure: Option<Box<ExposureDrift>>,
    /// Only where a plan asked for it.
    pub health: Option<Health>,
}

/// What is known of one object's load balancer.
#[derive(Debug, Clone, Default)]
pub struct LastSync {
    /// This is only there if it is about exactly the tags that are expected now.
    pub report: Option<Report>,
    /// The load balancer as it was last seen, whatever tags were wanted then.
    pub balancer: Option<Summary>,
    /// The tags in the cloud that an earlier plan took an interest in.
    pub inspection: Option<Inspection>,
    /// The controller's own words, if its last attempt to apply the object has failed.
    pub provisioning_error: Option<String>,
}

impl Report {
    /// Whether the controller would remove a rule or a listener if it looked at the object again.
    pub fn has_repairable_exposure(&self) -> bool {
        self.exposure.as_ref().is_some_and(|it| it.is_repairable)
    }
}

impl LastSync {
    pub fn scope(&self) -> Option<Scope> {
        self.balancer.as_ref().map(|it| it.scope)
    }
}

/// What the cloud says of a load balancer's targets.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// The ports that have at least one healthy target.
    Healthy(BTreeSet<i32>),
    /// Why the cloud did not say, such as the action that it denied.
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

/// `LoadBalancerReady` of a load balancer that was seen active.
pub fn provisioned(platform: PlatformSetup, balancer: &Summary) -> ConditionValue {
    let cloud = platform.profile().cloud_name;
    ConditionValue::yes(
        Reason::Provisioned,
        format!("{cloud} has load balancer {}", balancer.id),
    )
}
