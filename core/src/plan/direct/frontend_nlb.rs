//! Keeps the policies' tags on a frontend NLB, which is an NLB that the AWS Load Balancer
//! Controller puts in front of an Ingress group's ALB.
//!
//! The NLB normally gets the ALB's tags. If an Ingress has the annotation [`FRONTEND_NLB_TAGS`],
//! the NLB gets only the tags in that annotation, so lbsteward copies its own tags there. The
//! controller stops the group if two Ingresses have different values for the annotation, and two
//! objects cannot be updated atomically. So lbsteward never writes the annotation if several
//! Ingresses have it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    condition::{ConditionValue, Reason},
    frontend::{Frontend, Members, TagsPlace, alb::FRONTEND_NLB_TAGS},
    ledger::{FrontendNlb, LEDGER, Ledger},
    plan::{
        existing::{asks_for_retry, omit_wiped_annotations},
        input::ObservedState,
        output::{Plan, Role},
        write::Write,
    },
    platform::{PlatformSetup, Tagging},
    string_map::StringMap,
    subject::FaultAudience,
    tags::annotation,
};

/// What happens when the Ingress's owner gives one of lbsteward's tags another value in
/// [`FRONTEND_NLB_TAGS`]. If Ingresses disagree about a key, the later variant applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TagPrecedence {
    /// The owner's value wins.
    Default,
    /// lbsteward's value wins only if lbsteward has already written this key to the annotation.
    Retained,
    /// lbsteward's value wins.
    Enforced,
}

/// The ALB's tags, merged from the annotations that its Ingresses will have after the writes.
#[derive(Default)]
struct AlbTags {
    values: StringMap,
    /// The keys that lbsteward manages on the ALB.
    managed: BTreeMap<String, TagPrecedence>,
    /// The keys for which a ledger records an owner's value that lbsteward overrode. If such a key
    /// is not in `managed`, the override has ended.
    overridden: BTreeSet<String>,
}

/// Why lbsteward cannot add a tag to [`FRONTEND_NLB_TAGS`].
#[derive(Clone, Copy)]
enum TagBlocker {
    /// Several Ingresses of the group have the annotation.
    SeveralHaveIt,
    /// The Ingress's owner keeps reverting the annotation.
    Reverted,
    /// The annotation already has as many tags as fit on the NLB.
    Full,
}

/// Adds the changes of [`FRONTEND_NLB_TAGS`] to the plans of one group. `plans` has one entry for
/// each of `frontends`. The entry is `None` for an Ingress that is not being planned.
pub fn keep_tags(
    platform: PlatformSetup,
    frontends: &[Frontend],
    plans: &mut [Option<(ObservedState, Plan)>],
    tagging: &Tagging,
) {
    let Some(first) = frontends[0].direct() else {
        return;
    };
    if first.tags_place != TagsPlace::Annotation {
        return;
    }
    let holders = Vec::from_iter(frontends.iter().filter(|it| nlb_tags(it).is_some()));
    let alb = (holders.len() == 1).then(|| alb_tags(frontends, plans, tagging));
    // `outcome` holds the annotation's entries after the writes, and what blocks further tags. It
    // stays `None` if no Ingress has the annotation. It also stays `None` if the only Ingress that
    // has it is not being planned, in which case only a read of the cloud shows the NLB's tags.
    let mut outcome = match holders[..] {
        [first, _, ..] => nlb_tags(first).map(|it| (it, Some(TagBlocker::SeveralHaveIt))),
        _ => None,
    };
    for (live, planned) in frontends.iter().zip(plans.iter_mut()) {
        let (Some((observed, plan)), Ok(_)) =
            (planned, Ledger::for_platform(live.meta(), platform))
        else {
            continue;
        };
        let (mut ledger, mut text) = (plan.ledger.clone(), None);
        let present = nlb_tags(live).unwrap_or_default();
        let was_reverted = ledger.existing.frontend_nlb.keep_only(&present);
        if let (Some(alb), Some(current)) = (&alb, live.annotations().get(FRONTEND_NLB_TAGS)) {
            let yielded = &mut ledger.existing.yielded;
            if was_reverted && contested(live, observed).contains(FRONTEND_NLB_TAGS) {
                yielded.insert(FRONTEND_NLB_TAGS.to_owned());
            }
            if yielded.contains(FRONTEND_NLB_TAGS) {
                outcome = Some((present, Some(TagBlocker::Reverted)));
            } else {
                let room = tagging.rules.max_tags - tagging.provider_tags;
                let next = rewrite(current, &mut ledger.existing.frontend_nlb, alb, room);
                let entries = annotation::parse(&next);
                let blocker = (entries.len() >= room).then_some(TagBlocker::Full);
                outcome = Some((entries, blocker));
                text = Some(next).filter(|it| it != current);
            }
        }
        if text.is_some() || ledger != plan.ledger {
            amend(plan, live, observed, platform, ledger, text);
        }
    }
    if alb.is_some() {
        share_planned_members(frontends, plans);
    }
    if let (Some((entries, blocker)), Some(_)) = (outcome, first.frontend_nlb) {
        for (_, plan) in plans.iter_mut().flatten() {
            report(plan, &entries, blocker, &holders);
        }
    }
}

/// Gives each plan the planned versions of the group's other Ingresses, because one of them may
/// have the annotation with the NLB's tags.
fn share_planned_members(frontends: &[Frontend], plans: &mut [Option<(ObservedState, Plan)>]) {
    let member = |(live, planned)| match after_writes(live, planned) {
        Frontend::Direct(it, _) => Some(it.clone()),
        Frontend::Service(_) => None,
    };
    let planned: Members = frontends.iter().zip(&*plans).filter_map(member).collect();
    for (_, plan) in plans.iter_mut().flatten() {
        if let Some(Frontend::Direct(_, members)) = &mut plan.active {
            members.clone_from(&planned);
        }
    }
}

fn after_writes<'a>(
    live: &'a Frontend,
    planned: &'a Option<(ObservedState, Plan)>,
) -> &'a Frontend {
    let next = planned.as_ref().and_then(|(_, plan)| plan.active.as_ref());
    next.unwrap_or(live)
}

/// Returns the entries of the Ingress's [`FRONTEND_NLB_TAGS`] annotation, if it has one.
fn nlb_tags(frontend: &Frontend) -> Option<StringMap> {
    let text = frontend.annotations().get(FRONTEND_NLB_TAGS)?;
    Some(annotation::parse(text))
}

/// Returns the annotations that the Ingress's owner keeps reverting. The set is empty if the owner
/// has asked for a retry with `lbsteward.io/retry`.
fn contested(live: &Frontend, observed: &ObservedState) -> BTreeSet<String> {
    match asks_for_retry(live, observed) {
        true => BTreeSet::new(),
        false => observed.reverts.contested.clone(),
    }
}

fn alb_tags(
    frontends: &[Frontend],
    plans: &[Option<(ObservedState, Plan)>],
    tagging: &Tagging,
) -> AlbTags {
    let mut alb = AlbTags::default();
    for (live, planned) in frontends.iter().zip(plans) {
        let next = after_writes(live, planned);
        alb.values.extend(tagging.entries(next.annotations()));
        let ledger = Ledger::on(next.meta()).unwrap_or_default();
        for key in ledger.kept_tags().into_keys() {
            let precedence = match ledger.tags.get(key.as_str()) {
                Some(tag) if tag.retained => TagPrecedence::Retained,
                Some(tag) if tag.source.is_enforced() => TagPrecedence::Enforced,
                _ => TagPrecedence::Default,
            };
            let strongest = alb.managed.entry(key).or_insert(precedence);
            *strongest = precedence.max(*strongest);
        }
        alb.overridden.extend(ledger.existing.displaced.into_keys());
    }
    alb
}

/// Returns the annotation text `current` with lbsteward's tags from the ALB merged in, and updates
/// `record`, the ledger's entry for the annotation. `room` is the maximum number of entries.
fn rewrite(current: &str, record: &mut FrontendNlb, alb: &AlbTags, room: usize) -> String {
    let present = annotation::parse(current);
    let mut owner_entries = present.clone();
    owner_entries.retain(|key, _| !record.tags.contains_key(key));
    owner_entries.append(&mut record.displaced);
    let (mut entries, mut ours) = (owner_entries.clone(), StringMap::new());
    // The keys that are already in the annotation come first, so that new keys cannot push them
    // out.
    let mut candidates = Vec::from_iter(&alb.values);
    candidates.sort_by_key(|(key, _)| !present.contains_key(*key));
    for (key, value) in candidates {
        let precedence = match alb.managed.get(key) {
            Some(precedence) => *precedence,
            // lbsteward copied this tag earlier and the ALB still has it, but no ledger manages it.
            // The Ingress that it came from has lost its ledger, so keep the tag.
            None if record.tags.get(key) == Some(value) && !alb.overridden.contains(key) => {
                TagPrecedence::Retained
            }
            None => continue,
        };
        let should_write = match (owner_entries.get(key), precedence) {
            (None, _) => entries.len() < room || present.contains_key(key),
            (Some(theirs), _) if theirs == value => false,
            (Some(_), TagPrecedence::Enforced) => true,
            (Some(_), TagPrecedence::Retained) => record.tags.contains_key(key),
            (Some(_), TagPrecedence::Default) => false,
        };
        if should_write {
            entries.insert(key.clone(), value.clone());
            ours.insert(key.clone(), value.clone());
        }
    }
    if record.tags.is_empty() {
        record.annotation_text = Some(current.to_owned());
    }
    let original = record.annotation_text.take_if(|_| ours.is_empty());
    owner_entries.retain(|key, _| ours.contains_key(key));
    (record.tags, record.displaced) = (ours, owner_entries);
    // An empty annotation stays, because without it the NLB would get the ALB's tags.
    let mut texts = original.into_iter().chain([current.to_owned()]);
    let unchanged = texts.find(|it| annotation::parse(it) == entries);
    unchanged.unwrap_or_else(|| annotation::format(&entries))
}

/// Adds the new ledger and the annotation's new text to the plan's single write. `text` is `None`
/// if the annotation does not change.
fn amend(
    plan: &mut Plan,
    live: &Frontend,
    observed: &ObservedState,
    platform: PlatformSetup,
    mut ledger: Ledger,
    text: Option<String>,
) {
    if plan.role == Role::Reader {
        // No policy writes to this Ingress. lbsteward still has to edit it, because a policy writes
        // to other Ingresses of the group, and this Ingress's annotation sets the tags of the NLB
        // that they share.
        (ledger.platform, ledger.existing.uncovered) = (Some(platform.kind), true);
        plan.role = Role::Guest;
    }
    let ours = &ledger.existing.frontend_nlb.tags;
    if text.is_some() && !ours.is_empty() {
        let key = FRONTEND_NLB_TAGS.to_owned();
        plan.reassertions.insert(key, annotation::format(ours));
    }
    let write = plan.writes.pop();
    let mut next = write.as_ref().map_or(live.meta(), Write::metadata).clone();
    let annotations = next.annotations.get_or_insert_default();
    let active = plan.active.iter_mut().map(Frontend::annotations_mut);
    for annotations in active.chain([&mut *annotations]) {
        annotations.extend(text.clone().map(|it| (FRONTEND_NLB_TAGS.to_owned(), it)));
        ledger.store(annotations);
    }
    if ledger.has_nothing_to_undo() {
        annotations.remove(LEDGER);
    }
    omit_wiped_annotations(annotations, live.annotations(), &contested(live, observed));
    plan.writes.extend(Write::of_metadata(live, &next));
    plan.ledger = ledger;
}

/// Records the NLB's tags in the plan of one Ingress, and reports the tags that the NLB cannot get.
/// `entries` is the content of the annotation after the writes. `holders` are the Ingresses that
/// have the annotation. If their values for it differ, that conflict is reported too.
fn report(
    plan: &mut Plan,
    entries: &StringMap,
    blocker: Option<TagBlocker>,
    holders: &[&Frontend],
) {
    let name = |it: &&Frontend| format!("{}/{}", it.namespace(), it.name());
    let names = Vec::from_iter(holders.iter().map(name)).join(", ");
    if holders
        .iter()
        .any(|it| nlb_tags(it) != nlb_tags(holders[0]))
    {
        let message = format!(
            "the Ingresses {names} differ in annotation {FRONTEND_NLB_TAGS}, which stops the whole group; \
             keep it only on the one that had it first"
        );
        let verdict = ConditionValue::no(Reason::Conflict, message);
        plan.subject
            .add_fault(FaultAudience::NoPolicy, None, verdict);
    }
    let Some(declared) = &mut plan.subject.declared else {
        return;
    };
    // Two kinds of key are not reported as missing from the annotation: those that are about to be
    // written, and those that lbsteward writes through the cloud's API.
    let mut arriving = declared.tags.clone();
    arriving.retain(|key, _| {
        plan.subject.cloud.waiting.contains(key) || plan.ledger.direct.contains(key)
    });
    let tags = StringMap::from_iter(entries.clone().into_iter().chain(arriving));
    let lacking = plan.ledger.tags.iter().filter(|(key, tag)| {
        let differs =
            |it: &String| tag.is_enforced() && Some(it) != declared.tags.get(key.as_ref());
        declared.tags.contains_key(key.as_ref()) && tags.get(key.as_ref()).is_none_or(differs)
    });
    let lacking = Vec::from_iter(lacking.map(|(key, _)| key.to_string()));
    declared.frontend_nlb = Some(tags);
    let Some(blocker) = blocker else {
        return;
    };
    let (reason, why) = match blocker {
        TagBlocker::SeveralHaveIt => (
            Reason::Contested,
            format!(
                "lbsteward does not write that annotation while several Ingresses have it ({names}); keep it on one of them, or add the tag on all"
            ),
        ),
        TagBlocker::Reverted => (
            Reason::Contested,
            format!(
                "the owner of Ingress {names} keeps reverting that annotation; add the tag through that owner"
            ),
        ),
        TagBlocker::Full => (
            Reason::TooManyTags,
            format!(
                "on Ingress {names} that annotation has no room for another tag; drop some of its entries"
            ),
        ),
    };
    for key in lacking {
        let message = format!(
            "the frontend NLB does not get tag {key:?}: annotation {FRONTEND_NLB_TAGS} replaces all its tags, and {why}"
        );
        let verdict = ConditionValue::no(reason, message);
        plan.subject
            .add_fault(FaultAudience::Source, Some(&key), verdict);
    }
}
