//! Builds the update that adds lbsteward's tags, annotations and labels to a Service, an Ingress or
//! a Gateway that another tool or team owns.
//!
//! The same update stores the ledger, the annotation that records what lbsteward wrote. The
//! ledger's `yielded` lists the keys that lbsteward has stopped writing because the owner keeps
//! reverting them.

use std::collections::BTreeSet;

use kube::core::ObjectMeta;

use super::{annotations::Annotator, metadata, moved, tags};
use crate::{
    api::{FrontendKind, Scope},
    condition::{ConditionValue, Reason},
    frontend::{Frontend, configuration::RETRY},
    ledger::{LEDGER, Ledger},
    plan::{
        input::{Cluster, ObservedState},
        output::{Plan, Role},
        tagging,
        write::Write,
    },
    platform::{PlatformSetup, Tagging, openshift},
    policy::{Selection, dropped_keys},
    string_map::{StringMap, quoted},
    subject::{DeclaredConfig, FaultAudience},
    sync,
    tags::{Source, Tags},
};

/// What is to be added to the object.
#[derive(Default)]
pub struct Additions {
    /// The annotations and labels to add. `None` leaves those that lbsteward added earlier
    /// unchanged.
    pub metadata: Option<ObjectMeta>,
    /// The tags from each source other than policies.
    pub layers: Vec<(Source, Tags)>,
    /// The annotations of the IngressController, if there is one.
    pub controller_annotations: StringMap,
    /// The keys of the user's annotations that a policy may deny. The flag is true if more clients
    /// could connect without the annotation.
    pub users_annotations: Vec<(String, bool)>,
    pub warnings: Vec<ConditionValue>,
}

/// Returns the object's ledger or, if the owner has removed it, the copy in the operator's memory.
/// Fails if the ledger is unreadable, or was written for another platform.
pub fn load_ledger(
    live: &Frontend,
    platform: PlatformSetup,
    observed: &ObservedState,
) -> Result<Ledger, ConditionValue> {
    let mut frontend = live.clone();
    observed.reverts.restore_ledger(&mut frontend);
    let mut ledger = Ledger::for_platform(frontend.meta(), platform)?;
    // Releases before 0.3.0 put the key of a Service's tags annotation in `yielded`, even on an
    // Ingress. Replace it with the key of this object's tags annotation.
    let (profile, yielded) = (platform.profile(), &mut ledger.existing.yielded);
    if profile
        .tagging
        .is_some_and(|it| yielded.remove(it.annotation))
    {
        yielded.extend(profile.tagging_of(live).map(|it| it.annotation.to_owned()));
    }
    moved::copy_former_tags(live, platform, observed, &mut ledger);
    Ok(ledger)
}

/// Returns the plan that applies `additions` and the selected policies to `live`.
pub fn add(
    cluster: &Cluster,
    observed: &ObservedState,
    selection: &Selection,
    live: &Frontend,
    mut ledger: Ledger,
    additions: Additions,
) -> Plan {
    let profile = cluster.platform.profile();
    let tagging = profile.tagging_of(live);
    let tags_annotation = tagging
        .filter(|it| it.is_annotation_safe)
        .map(|it| it.annotation);
    let mut next = live.clone();
    let (mut contested, no_keys) = (&observed.reverts.contested, BTreeSet::new());
    let retry_request = next.annotations_mut().remove(RETRY);
    // lbsteward cannot remove the annotation from a Gateway, so it records the value as handled.
    ledger.existing.retried = retry_request.filter(|_| live.configuration().is_some());
    if metadata::asks_for_retry(live, observed) {
        ledger.existing.yielded.clear();
        ledger.policy_annotations.yielded.clear();
        contested = &no_keys;
    }
    if let Some(report) = observed.sync(live.name()).report.as_ref() {
        sync::follow_up(
            next.annotations_mut(),
            &mut ledger,
            report,
            false,
            observed.now,
        );
    }
    let is_openshift_router = live.service().is_some_and(openshift::is_router_service);
    // lbsteward never writes the tags annotation of an OpenShift router's Service. On any other
    // object, it stops writing a contested tags annotation only once the owner has reverted it. If
    // it stopped earlier, its own tags would stay there and be mistaken for the owner's.
    let is_reverted =
        tagging.is_some_and(|it| metadata::lacks_ours(live.annotations(), &it, &ledger));
    let stops_writing =
        |key: &&str| is_openshift_router || (contested.contains(*key) && is_reverted);
    ledger
        .existing
        .yielded
        .extend(tags_annotation.filter(stops_writing).map(str::to_owned));

    tagging::heed_provisioning_error(live.name(), tagging.as_ref(), observed, &mut ledger);
    let dropped = dropped_keys([&additions.controller_annotations, live.annotations()]);
    let tagged = tags::write(
        tagging.as_ref(),
        observed,
        selection,
        &mut next,
        &mut ledger,
        additions.layers,
        &dropped,
    );
    ledger.existing.uncovered = additions.metadata.is_none() && selection.writing.is_empty();
    let reverted = additions.metadata.map(|wanted| {
        metadata::write_metadata(
            next.meta_mut(),
            &mut ledger,
            &wanted,
            contested,
            tags_annotation,
        )
    });

    let annotator = Annotator {
        profile,
        observed,
        selection,
        live,
        contested,
        dropped: &dropped,
    };
    let by_policy = annotator.write(next.annotations_mut(), &mut ledger.policy_annotations);

    let mut plan = Plan::accepted();
    plan.role = Role::Guest;
    plan.warn(&[additions.warnings, tagged.warnings].concat());
    plan.admitted = tagged.refusal.unwrap_or(plan.admitted);
    let up_to_date = progress(
        live.kind(),
        tagging,
        &ledger,
        is_openshift_router,
        &reverted.unwrap_or_default(),
    );
    let is_undelivered = tags_annotation.is_some_and(|key| ledger.existing.yielded.contains(key))
        && !up_to_date.is_true()
        && !ledger.tags.is_empty();
    let waiting = tags::waiting(&tagged.backup.waiting);
    for fault in tagged
        .impossible
        .iter()
        .chain(&waiting)
        .chain(is_undelivered.then_some(&up_to_date))
    {
        plan.subject
            .add_fault(FaultAudience::Writers, None, fault.clone());
    }
    plan.subject.declared = Some(DeclaredConfig {
        annotations: additions.users_annotations,
        by_policy,
        ..tagged.declared
    });
    plan.subject.cloud.waiting = tagged.backup.waiting;
    plan.progress = tagged.impossible.or(waiting).or(Some(up_to_date));
    plan.keys_to_read = tagged.backup.keys_to_read;
    // Expect a scope only if the Service is annotated as internal, which is when `why_public` is
    // `Some`. A missing scope annotation does not mean public: the AWS Load Balancer Controller
    // builds an internal load balancer in that case.
    plan.scope = live
        .service()
        .and_then(|it| profile.why_public(it))
        .map(|_| Scope::Internal);

    ledger.platform = Some(cluster.platform.kind);
    ledger.store(next.annotations_mut());
    plan.active = Some(next.clone());
    if ledger.has_nothing_to_undo() {
        next.annotations_mut().remove(LEDGER);
    }
    metadata::omit_wiped_annotations(next.annotations_mut(), live.annotations(), contested);
    plan.writes.extend(Write::of_metadata(live, next.meta()));
    plan.reassertions = metadata::reassertions(live.meta(), next.meta(), tagging, &ledger);
    plan.kept.push(live.name().to_owned());
    plan.ledger = ledger;
    plan
}

/// Returns the `UpToDate` condition, which reports whether the owner's reverts prevent any of the
/// additions. `reverted` holds the annotations and labels that lbsteward has stopped writing.
fn progress(
    kind: FrontendKind,
    tagging: Option<Tagging>,
    ledger: &Ledger,
    is_openshift_router: bool,
    reverted: &StringMap,
) -> ConditionValue {
    let has_api = tagging.is_some_and(|it| it.has_api);
    let yielded = tagging
        .map(|t| t.annotation)
        .filter(|&key| ledger.existing.yielded.contains(key));
    let undeliverable = yielded.filter(|_| !has_api && !is_openshift_router);
    let unwritten: Vec<&str> = reverted
        .keys()
        .map(String::as_str)
        .chain(undeliverable)
        .collect();
    if !unwritten.is_empty() {
        let keys = quoted(unwritten);
        let message = format!(
            "the {kind}'s owner keeps reverting {keys}, so lbsteward has stopped writing those keys; set them through the owner, or stop the reverts and annotate the {kind} with {RETRY}=now"
        );
        return ConditionValue::no(Reason::Contested, message);
    }
    match tagging.filter(|_| has_api && yielded.is_some()) {
        None => ConditionValue::yes(
            Reason::AsDeclared,
            format!("the {kind} has what lbsteward adds to it"),
        ),
        Some(tagging) => {
            let why = if is_openshift_router {
                "OpenShift's ingress operator manages".to_owned()
            } else {
                format!("the {kind}'s owner keeps reverting")
            };
            ConditionValue::yes(
                Reason::DirectTagging,
                format!(
                    "{why} {}, so lbsteward tags through the cloud's API alone",
                    tagging.place()
                ),
            )
        }
    }
}
