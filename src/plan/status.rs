//! Derives an IngressController's status from its plan and from what came of it.

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::{
    Balancer, LEDGER, Ledger, Plan, Reason, Report, Step, Truth, Verdict, Write,
    condition::ConditionType, service::address, up_to_date::up_to_date,
};
use crate::{
    api::{IngressControllerStatus, LoadBalancerStatus, ScopeSource, TagStatus},
    platform::Platform,
};

/// What came of a plan.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The active Service as it is stored, or as it would be if writes were not withheld.
    pub service: Option<Service>,
    /// A check of exactly that Service's tags, if one has finished.
    pub report: Option<Report>,
    /// Its load balancer as last seen, whatever tags were wanted then.
    pub balancer: Option<Balancer>,
    pub failed: Option<FailedWrite>,
    /// Why the writes were not attempted.
    pub withheld: Option<&'static str>,
    /// The cloud controller's last complaint about the Service.
    pub complaint: Option<String>,
}

#[derive(Debug, Clone)]
pub struct FailedWrite {
    /// The API server will never take this write, as opposed to not taking it now.
    pub is_invalid: bool,
    pub message: String,
}

pub fn status(
    generation: Option<i64>,
    previous: Option<&IngressControllerStatus>,
    platform: Platform,
    plan: &Plan,
    outcome: &Outcome,
    now: Timestamp,
) -> IngressControllerStatus {
    let previous = previous.cloned().unwrap_or_default();
    let service = outcome.service.as_ref();
    let mut status = IngressControllerStatus {
        observed_generation: generation,
        // The name outlasts the Service, which is created under it again.
        service_name: service
            .map(Service::name_any)
            .or(previous.service_name.clone()),
        tags: service
            .or(plan.active.as_ref())
            .map(|s| listed_tags(s, platform))
            .unwrap_or_default(),
        pending_replacement: plan.pending.clone(),
        replacement: plan.replacement.clone(),
        warnings: plan.warnings.clone(),
        last_admitted: last_admitted(plan, outcome, &previous),
        ..IngressControllerStatus::default()
    };
    let Cloud {
        balancer,
        exists,
        mut tags,
    } = cloud(platform, plan, outcome, &previous, &status);
    let planned = plan.active.as_ref().map(|s| listed_tags(s, platform));
    if tags.holds() && planned.is_some_and(|planned| planned != status.tags) {
        tags = Verdict::unknown(
            Reason::Pending,
            "the new tags have not reached the Service yet",
        );
    }
    let source = match balancer {
        Some(_) => ScopeSource::Verified,
        None => ScopeSource::Declared,
    };
    status.load_balancer = service.and_then(|s| load_balancer(s, platform, plan, balancer));
    status.scope_source = status
        .load_balancer
        .as_ref()
        .and_then(|it| it.scope.and(Some(source)));

    let admitted = match &outcome.failed {
        Some(failed) if failed.is_invalid && plan.admitted.holds() => {
            Verdict::no(Reason::InvalidSpec, &failed.message)
        }
        _ => plan.admitted.clone(),
    };

    let mut verdicts = vec![
        (ConditionType::Admitted, admitted),
        (ConditionType::PolicyCompliant, plan.compliance.verdict()),
        (ConditionType::LoadBalancerReady, exists.clone()),
        (ConditionType::TagsSynced, tags),
        (
            ConditionType::UpToDate,
            up_to_date(plan, outcome, status.load_balancer.as_ref(), &exists),
        ),
    ];
    verdicts.extend(plan.from_openshift.clone());
    verdicts.push((
        ConditionType::Ready,
        ready(&verdicts, "the load balancer is as declared"),
    ));
    status.conditions = verdicts
        .into_iter()
        .map(|(kind, verdict)| {
            verdict.into_condition(kind, status.observed_generation, &previous.conditions, now)
        })
        .collect();
    status
}

/// It follows the Service as it is stored, not as it would be.
fn last_admitted(
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
) -> Option<String> {
    let [stored, planned] =
        [&outcome.service, &plan.active].map(|it| it.as_ref()?.annotations().get(LEDGER));
    if plan.writes.is_empty() || (outcome.withheld.is_none() && stored == planned) {
        plan.last_admitted.as_ref().map(|it| it.text())
    } else {
        previous.last_admitted.clone()
    }
}

fn listed_tags(service: &Service, platform: Platform) -> Vec<TagStatus> {
    let tagging = platform.profile().tagging.as_ref();
    let Ledger {
        tags,
        yielded,
        direct,
        ..
    } = Ledger::of(service).unwrap_or_default();
    let tags = tags.into_iter();
    tags.map(|(key, tag)| TagStatus {
        after_creation: tagging.is_some_and(|t| {
            yielded.contains(t.annotation)
                || direct.contains(key.as_ref())
                || !(t.carries)(service, key.as_ref(), tag.value.as_ref())
        }),
        key: key.to_string(),
        value: tag.value.to_string(),
        source: tag.source.to_string(),
    })
    .collect()
}

/// The part of the status that rests on the cloud.
struct Cloud {
    balancer: Option<Balancer>,
    exists: Verdict,
    tags: Verdict,
}

fn cloud(
    platform: Platform,
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
) -> Cloud {
    let verifiable = platform.profile().has_tag_api();
    let unverified = |balancer, exists| Cloud {
        balancer,
        exists,
        tags: if verifiable {
            Verdict::unknown(Reason::Pending, "the tags have not been read back yet")
        } else {
            not_verifiable(platform)
        },
    };
    let address = outcome.service.as_ref().and_then(address);
    let Some(address) = address.filter(|_| plan.obstacle.is_none()) else {
        return unverified(None, no_address(plan, outcome));
    };
    if !verifiable {
        let exists = Verdict::yes(Reason::Provisioned, "the Service has an address");
        return unverified(None, exists);
    }
    if let Some(Report {
        balancer,
        exists,
        tags,
        ..
    }) = outcome.report.clone()
    {
        // A failed read leaves what was last seen of the load balancer.
        let last_seen = outcome.balancer.clone();
        return Cloud {
            balancer: balancer.or(last_seen),
            exists,
            tags,
        };
    }
    recall(previous, next, address).unwrap_or_else(|| {
        let exists = match &outcome.balancer {
            Some(balancer) => balancer.found(),
            None => Verdict::unknown(Reason::Pending, "the load balancer has not been read yet"),
        };
        unverified(outcome.balancer.clone(), exists)
    })
}

/// Until the first check after a restart has finished, the last status stands if it is about the
/// same thing. Otherwise every restart would rewrite every object twice.
fn recall(
    previous: &IngressControllerStatus,
    next: &IngressControllerStatus,
    address: &str,
) -> Option<Cloud> {
    let seen = previous.load_balancer.as_ref()?;
    let unchanged = seen.address.as_deref() == Some(address)
        && previous.observed_generation == next.observed_generation
        && previous.service_name == next.service_name
        && previous.tags == next.tags;
    let balancer = || {
        Some(Balancer {
            id: seen.id.clone()?,
            kind: seen.kind?,
            scope: seen.scope?,
        })
    };
    unchanged.then_some(Cloud {
        balancer: balancer(),
        exists: Verdict::recall(ConditionType::LoadBalancerReady, &previous.conditions)?,
        tags: Verdict::recall(ConditionType::TagsSynced, &previous.conditions)?,
    })
}

fn not_verifiable(platform: Platform) -> Verdict {
    let message = match &platform.profile().tagging {
        Some(tagging) => format!(
            "the tags are in annotation {}; lbsteward cannot read them back on platform {platform}",
            tagging.annotation
        ),
        None => {
            format!("platform {platform} has no way to tag a load balancer through its Service")
        }
    };
    Verdict::unknown(Reason::NotVerifiable, message)
}

fn no_address(plan: &Plan, outcome: &Outcome) -> Verdict {
    if let Some(obstacle) = &plan.obstacle {
        return obstacle.clone();
    }
    let Some(service) = &outcome.service else {
        return match (&outcome.failed, outcome.withheld) {
            (Some(failed), _) => Verdict::no(Reason::ProvisioningFailed, &failed.message),
            (None, Some(why)) => Verdict::no(
                Reason::ServiceNotFound,
                format!("there is no Service, and {why}"),
            ),
            (None, None) => Verdict::no(
                Reason::ServiceNotFound,
                "there is no Service until the spec is admitted",
            ),
        };
    };
    let name = service.name_any();
    match &outcome.complaint {
        Some(complaint) => Verdict::no(
            Reason::ProvisioningFailed,
            format!(
                "the cloud controller cannot build the load balancer of Service {name}: {complaint}"
            ),
        ),
        None => Verdict::no(
            Reason::Pending,
            format!("waiting for the cloud controller to give Service {name} an address"),
        ),
    }
}

fn load_balancer(
    service: &Service,
    platform: Platform,
    plan: &Plan,
    balancer: Option<Balancer>,
) -> Option<LoadBalancerStatus> {
    // Where an update was withheld or failed, the Service as it is stored.
    let unwritten = plan.writes.iter().find_map(|write| match write {
        Write::Service(Step::Update { live, .. })
            if live.uid() == service.uid()
                && live.resource_version() == service.resource_version() =>
        {
            Some(&**live)
        }
        _ => None,
    });
    let (profile, stored) = (platform.profile(), unwritten.unwrap_or(service));
    let scope = match &balancer {
        Some(balancer) => Some(balancer.scope),
        None if profile.has_tag_api() => None,
        None if profile.has_scope() => profile.scope(stored),
        // The user's annotations are trusted to do what the spec said.
        None if plan.is_guest => plan.scope,
        None => Ledger::of(stored).ok().and_then(|it| it.scope()),
    };
    Some(LoadBalancerStatus {
        address: Some(address(service)?.to_owned()),
        kind: balancer.as_ref().map(|balancer| balancer.kind),
        id: balancer.map(|balancer| balancer.id),
        scope,
    })
}

pub fn ready(verdicts: &[(ConditionType, Verdict)], all_is_well: &str) -> Verdict {
    let unmet: Vec<&Verdict> = verdicts
        .iter()
        .map(|(_, verdict)| verdict)
        .filter(|verdict| !verdict.holds() && verdict.reason != Reason::NotVerifiable)
        .collect();
    let Some(&first) = unmet.first() else {
        return Verdict::yes(Reason::Ready, all_is_well);
    };
    let failed = unmet.iter().any(|verdict| verdict.truth == Truth::False);
    Verdict {
        truth: if failed { Truth::False } else { Truth::Unknown },
        ..first.clone()
    }
}
