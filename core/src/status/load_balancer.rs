//! The part of the status that rests on the cloud.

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

pub struct ReadBack {
    pub balancer: Option<Summary>,
    pub exists: ConditionValue,
    pub tags: ConditionValue,
    /// All this is taken from the last status, as there is no reading yet.
    pub is_recalled: bool,
}

pub fn read_back(
    platform: PlatformSetup,
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
) -> ReadBack {
    let (profile, frontend) = (platform.profile(), outcome.frontend.as_ref());
    let verifiable = frontend.map_or(profile.has_tag_api(), |it| profile.reads(it));
    let unverified = |balancer, exists| ReadBack {
        balancer,
        exists,
        is_recalled: false,
        tags: match verifiable {
            true => {
                ConditionValue::unknown(Reason::Pending, "the tags have not been read back yet")
            }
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
        return ReadBack {
            // A failed read leaves what was last seen of the load balancer.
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

/// Until the first check after a restart has finished, the last status stands if it is about the
/// same thing. Otherwise every restart would rewrite every object twice.
fn recall(
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
    address: &str,
) -> Option<ReadBack> {
    let seen = previous.load_balancer.as_ref()?;
    let unchanged = seen.address.as_deref() == Some(address)
        && previous.observed_generation == next.observed_generation
        && previous.service_name == next.service_name
        && previous.tags == next.tags;
    let balancer = || {
        Some(Summary {
            id: seen.id.clone()?,
            kind: seen.kind.clone(),
            scope: seen.scope?,
            access: None,
            unwritable_tags: None,
            others: Vec::new(),
        })
    };
    unchanged.then_some(ReadBack {
        is_recalled: true,
        balancer: balancer(),
        exists: ConditionValue::recall(ConditionType::LoadBalancerReady, &previous.conditions)?,
        tags: ConditionValue::recall(ConditionType::TagsSynced, &previous.conditions)?,
    })
}

fn not_verifiable(platform: PlatformSetup) -> ConditionValue {
    let message = match &platform.profile().tagging {
        Some(tagging) => format!(
            "the tags are in annotation {}; lbsteward cannot read them back on platform {platform}",
            tagging.annotation
        ),
        None => {
            format!("platform {platform} has no way to tag a load balancer through its Service")
        }
    };
    ConditionValue::unknown(Reason::NotVerifiable, message)
}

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
            let it = format!("{} {}", frontend.kind(), frontend.name());
            match &outcome.sync.provisioning_error {
                Some(error) => (
                    Reason::ProvisioningFailed,
                    format!("the cloud controller cannot build the load balancer of {it}: {error}"),
                ),
                None => (
                    Reason::Pending,
                    format!("waiting for the cloud controller to give {it} an address"),
                ),
            }
        }
    };
    ConditionValue::no(reason, message)
}

pub fn load_balancer(
    frontend: &Frontend,
    platform: PlatformSetup,
    plan: &Plan,
    balancer: Option<Summary>,
) -> Option<LoadBalancerStatus> {
    // Where an update was withheld or failed, the Service as it is stored.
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
        None if profile.has_tag_api() => None,
        None if let Some(scope) = plan.scope_by_address(frontend) => Some(scope),
        None if profile.has_scope() => stored.and_then(|it| profile.scope(it)),
        // The user's annotations are trusted to do what the spec said.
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
