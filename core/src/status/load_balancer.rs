//! Computes the fields of an IngressController's status that depend on the cloud:
//! `status.loadBalancer` and the conditions `LoadBalancerReady` and `TagsSynced`.

use kube::ResourceExt;

use crate::{
    api::{IngressControllerStatus, LoadBalancerStatus},
    cloud::Summary,
    condition::{ConditionType, ConditionValue, Reason},
    frontend::Frontend,
    ledger::Ledger,
    plan::{Plan, Role, Step, Write},
    platform::PlatformSetup,
    report::Outcome,
    subject::AccessFacts,
    sync::provisioned,
};

/// What is known about a load balancer from reading it in the cloud.
pub struct CloudReadState {
    /// The load balancer as it was last read, or `None` if no read has returned it.
    pub balancer: Option<Summary>,
    /// The value of the `LoadBalancerReady` condition.
    pub exists: ConditionValue,
    /// The value of the `TagsSynced` condition.
    pub tags: ConditionValue,
    /// Whether these values were copied from the previous status, because the load balancer has not
    /// been read since the operator started.
    pub is_recalled: bool,
}

/// Returns what is known about the load balancer. `next` is the new status, as far as it has been
/// filled in.
pub fn cloud_read_state(
    platform: PlatformSetup,
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
) -> CloudReadState {
    let (profile, frontend) = (platform.profile(), outcome.frontend.as_ref());
    let verifiable = frontend.map_or(profile.has_tag_api(), |it| profile.reads(it));
    let unverified = |balancer, exists| CloudReadState {
        balancer,
        exists,
        is_recalled: false,
        tags: match verifiable {
            true => ConditionValue::unknown(
                Reason::Pending,
                "the tags have not been read from the cloud yet",
            ),
            false => not_verifiable(platform),
        },
    };
    let built = frontend.filter(|it| it.is_built());
    let address = built.map(|it| it.address().unwrap_or_default());
    let Some(address) = address.filter(|_| plan.no_service_reason.is_none()) else {
        return unverified(None, no_address(plan, outcome));
    };
    if !verifiable {
        let exists = ConditionValue::yes(Reason::Provisioned, "the Service has an address");
        return unverified(None, exists);
    }
    if let Some(report) = outcome.sync.report.clone() {
        return CloudReadState {
            // After a failed read, keep the result of the last successful one.
            balancer: report.balancer.or(outcome.sync.balancer.clone()),
            exists: report.exists,
            tags: report.tags,
            is_recalled: false,
        };
    }
    recall(previous, next, address).unwrap_or_else(|| {
        let exists = match &outcome.sync.balancer {
            Some(balancer) => provisioned(platform, balancer),
            None => {
                ConditionValue::unknown(Reason::Pending, "the load balancer has not been read yet")
            }
        };
        unverified(outcome.sync.balancer.clone(), exists)
    })
}

/// Reuses the previous status until the first read after a restart. Without this, each restart
/// would change the conditions of every IngressController to `Unknown` and back. Returns `None` if
/// there is nothing to reuse, or if the generation, Service, address or tags have changed.
fn recall(
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
    address: &str,
) -> Option<CloudReadState> {
    let before = previous.load_balancer.as_ref()?;
    let unchanged = before.address.as_deref() == Some(address)
        && previous.observed_generation == next.observed_generation
        && previous.service_name == next.service_name
        && previous.tags == next.tags;
    let balancer = || {
        Some(Summary {
            id: before.id.clone()?,
            kind: before.kind.clone(),
            scope: before.scope?,
            access: None,
            unwritable_tags: None,
            others: Vec::new(),
        })
    };
    unchanged.then_some(CloudReadState {
        is_recalled: true,
        balancer: balancer(),
        exists: ConditionValue::recall(ConditionType::LoadBalancerReady, &previous.conditions)?,
        tags: ConditionValue::recall(ConditionType::TagsSynced, &previous.conditions)?,
    })
}

fn not_verifiable(platform: PlatformSetup) -> ConditionValue {
    let message = match &platform.profile().tagging {
        Some(tagging) => format!(
            "the tags are in annotation {}; lbsteward cannot verify them on platform {platform}",
            tagging.annotation
        ),
        None => {
            format!("platform {platform} has no way to tag a load balancer through its Service")
        }
    };
    ConditionValue::unknown(Reason::NotVerifiable, message)
}

/// Returns a false `LoadBalancerReady` condition that says why there is no usable address.
fn no_address(plan: &Plan, outcome: &Outcome) -> ConditionValue {
    if let Some(no_service_reason) = &plan.no_service_reason {
        return no_service_reason.clone();
    }
    let (reason, message) = match (&outcome.frontend, &outcome.failed, outcome.withheld) {
        (None, Some(failed), _) => (Reason::ProvisioningFailed, failed.message.clone()),
        (None, _, Some(why)) => (
            Reason::ServiceNotFound,
            format!("there is no Service, and {why}"),
        ),
        (None, ..) => (
            Reason::ServiceNotFound,
            "there is no Service until the spec is admitted".into(),
        ),
        (Some(frontend), ..) => {
            let object = format!("{} {}", frontend.kind(), frontend.name());
            match &outcome.sync.provisioning_error {
                Some(error) => (
                    Reason::ProvisioningFailed,
                    format!(
                        "the cloud controller cannot build the load balancer of {object}: {error}"
                    ),
                ),
                None => (
                    Reason::Pending,
                    format!("waiting for the cloud controller to give {object} an address"),
                ),
            }
        }
    };
    ConditionValue::no(reason, message)
}

/// Returns `status.loadBalancer`, or `None` while there is no address.
pub fn load_balancer(
    frontend: &Frontend,
    platform: PlatformSetup,
    plan: &Plan,
    balancer: Option<Summary>,
) -> Option<LoadBalancerStatus> {
    // Report on the stored Service, and not on the planned one. An unchanged resource version shows
    // that a planned update failed or was not attempted.
    let unwritten = plan.writes.iter().find_map(|write| match write {
        Write::Service(Step::Update { live, .. })
            if live.uid() == frontend.meta().uid
                && live.resource_version() == frontend.meta().resource_version =>
        {
            Some(&**live)
        }
        _ => None,
    });
    let (profile, stored) = (platform.profile(), unwritten.or(frontend.service()));
    let scope = match &balancer {
        Some(balancer) => Some(balancer.scope),
        // lbsteward can read this cloud, so it reports no scope until it has read one.
        None if profile.has_tag_api() => None,
        None if let Some(scope) = plan.scope_by_address(frontend) => Some(scope),
        None if profile.has_scope() => stored.and_then(|it| profile.scope(it)),
        // The platform has no scope annotation, and another tool or team owns the Service. Assume
        // that the user's annotations produce the scope in the spec.
        None if plan.role == Role::Guest => plan.scope,
        None => stored.and_then(|it| Ledger::of(it).ok()?.scope()),
    };
    let access = AccessFacts::of(
        &stored.cloned().map_or(frontend.clone(), Frontend::from),
        profile,
    )
    .with_reading(balancer.as_ref());
    Some(LoadBalancerStatus {
        listeners: access.current().listed_briefly(),
        address: Some(frontend.address()?.to_owned()),
        kind: balancer.as_ref().and_then(|it| it.kind.clone()),
        id: balancer.map(|balancer| balancer.id),
        scope,
    })
}
