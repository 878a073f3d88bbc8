//! Keeps the policies' tags on the NLB that stands in front of a group's ALB.
//!
//! That NLB gets the ALB's tags, unless an Ingress has the annotation [`FRONTEND_NLB_TAGS`], which replaces them all. So
//! lbsteward copies the tags that it keeps on the ALB into that annotation. The controller stops the group if two
//! Ingresses differ in it, and no write changes two objects at once. So where several have it, it is never written.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    condition::{ConditionValue, Reason},
    frontend::{Frontend, Members, TagsPlace, alb::FRONTEND_NLB_TAGS},
    ledger::{FrontendNlb, LEDGER, Ledger},
    plan::{
        existing::{asks_for_retry, leave_bookkeeping},
        input::Observed,
        output::{Plan, Role},
        write::Write,
    },
    platform::{PlatformSetup, Tagging},
    string_map::StringMap,
    subject::Audience,
    tags::annotation,
};

/// How a tag stands to another value that the owner gives its key in the annotation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// The owner's value counts.
    Default,
    /// It stays in place of a value that it has overwritten, and overwrites no new one.
    Retained,
    Enforced,
}

/// The tags of the ALB, as the annotations of all its Ingresses have them after the writes.
#[derive(Default)]
struct AlbTags {
    values: StringMap,
    /// The keys that lbsteward keeps there.
    kept: BTreeMap<String, Strength>,
    /// The keys that an edit has just asked to remove or to give back.
    leaving: BTreeSet<String>,
}

/// Why the annotation does not get a tag.
#[derive(Clone, Copy)]
enum Obstacle {
    SeveralHaveIt,
    Reverted,
    Full,
}

/// `plans` has an entry for each of `frontends`, which is `None` for one that is not planned.
pub fn keep_tags(
    platform: PlatformSetup,
    frontends: &[Frontend],
    plans: &mut [Option<(Observed, Plan)>],
    tagging: &Tagging,
) {
    let Some(first) = frontends[0].direct() else {
        return;
    };
    if first.tags_place != TagsPlace::Annotation {
        return;
    }
    let holders = Vec::from_iter(frontends.iter().filter(|it| written(it).is_some()));
    let alb = (holders.len() == 1).then(|| alb_tags(frontends, plans, tagging));
    // This stays `None` if the one Ingress that has the annotation cannot be planned here. Then only a reading tells.
    let mut outcome = match holders[..] {
        [first, _, ..] => written(first).map(|it| (it, Some(Obstacle::SeveralHaveIt))),
        _ => None,
    };
    for (live, planned) in frontends.iter().zip(plans.iter_mut()) {
        let (Some((observed, plan)), Ok(_)) =
            (planned, Ledger::for_platform(live.meta(), platform))
        else {
            continue;
        };
        let (mut ledger, mut text) = (plan.ledger.clone(), None);
        let present = written(live).unwrap_or_default();
        let was_reverted = ledger.existing.frontend_nlb.keep_only(&present);
        if let (Some(alb), Some(current)) = (&alb, live.annotations().get(FRONTEND_NLB_TAGS)) {
            let yielded = &mut ledger.existing.yielded;
            if was_reverted && contested(live, observed).contains(FRONTEND_NLB_TAGS) {
                yielded.insert(FRONTEND_NLB_TAGS.to_owned());
            }
            if yielded.contains(FRONTEND_NLB_TAGS) {
                outcome = Some((present, Some(Obstacle::Reverted)));
            } else {
                let room = tagging.rules.max_tags - tagging.provider_tags;
                let next = rewrite(current, &mut ledger.existing.frontend_nlb, alb, room);
                let entries = annotation::parse(&next);
                let obstacle = (entries.len() >= room).then_some(Obstacle::Full);
                outcome = Some((entries, obstacle));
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
    if let (Some((entries, obstacle)), Some(_)) = (outcome, first.frontend_nlb) {
        for (_, plan) in plans.iter_mut().flatten() {
            report(plan, &entries, obstacle, &holders);
        }
    }
}

/// Lets each planned Ingress see the others as planned too, because its NLB's tags may be on one of them.
fn share_planned_members(frontends: &[Frontend], plans: &mut [Option<(Observed, Plan)>]) {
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

fn after_writes<'a>(live: &'a Frontend, planned: &'a Option<(Observed, Plan)>) -> &'a Frontend {
    let next = planned.as_ref().and_then(|(_, plan)| plan.active.as_ref());
    next.unwrap_or(live)
}

fn written(frontend: &Frontend) -> Option<StringMap> {
    let text = frontend.annotations().get(FRONTEND_NLB_TAGS)?;
    Some(annotation::parse(text))
}

fn contested(live: &Frontend, observed: &Observed) -> BTreeSet<String> {
    match asks_for_retry(live, observed) {
        true => BTreeSet::new(),
        false => observed.reverts.contested.clone(),
    }
}

fn alb_tags(
    frontends: &[Frontend],
    plans: &[Option<(Observed, Plan)>],
    tagging: &Tagging,
) -> AlbTags {
    let mut alb = AlbTags::default();
    for (live, planned) in frontends.iter().zip(plans) {
        let next = after_writes(live, planned);
        alb.values.extend(tagging.entries(next.annotations()));
        let ledger = Ledger::on(next.meta()).unwrap_or_default();
        for key in ledger.kept_tags().into_keys() {
            let strength = match ledger.tags.get(key.as_str()) {
                Some(tag) if tag.retained => Strength::Retained,
                Some(tag) if tag.source.is_enforced() => Strength::Enforced,
                _ => Strength::Default,
            };
            let strongest = alb.kept.entry(key).or_insert(strength);
            *strongest = strength.max(*strongest);
        }
        alb.leaving.extend(ledger.existing.displaced.into_keys());
    }
    alb
}

/// Returns the annotation with the ALB's tags in it, and brings `record` up to date.
fn rewrite(current: &str, record: &mut FrontendNlb, alb: &AlbTags, room: usize) -> String {
    let present = annotation::parse(current);
    let mut owners = present.clone();
    owners.retain(|key, _| !record.tags.contains_key(key));
    owners.append(&mut record.displaced);
    let (mut entries, mut ours) = (owners.clone(), StringMap::new());
    // The keys that the annotation has already come first, so that they keep their room.
    let mut candidates = Vec::from_iter(&alb.values);
    candidates.sort_by_key(|(key, _)| !present.contains_key(*key));
    for (key, value) in candidates {
        let strength = match alb.kept.get(key) {
            Some(strength) => *strength,
            // No edit has asked to remove it. The Ingress that brought it has only lost its ledger.
            None if record.tags.get(key) == Some(value) && !alb.leaving.contains(key) => {
                Strength::Retained
            }
            None => continue,
        };
        let is_written = match (owners.get(key), strength) {
            (None, _) => entries.len() < room || present.contains_key(key),
            (Some(theirs), _) if theirs == value => false,
            (Some(_), Strength::Enforced) => true,
            (Some(_), Strength::Retained) => record.tags.contains_key(key),
            (Some(_), Strength::Default) => false,
        };
        if is_written {
            entries.insert(key.clone(), value.clone());
            ours.insert(key.clone(), value.clone());
        }
    }
    if record.tags.is_empty() {
        record.annotation_text = Some(current.to_owned());
    }
    let original = record.annotation_text.take_if(|_| ours.is_empty());
    owners.retain(|key, _| ours.contains_key(key));
    (record.tags, record.displaced) = (ours, owners);
    // An empty annotation stays, because without it the NLB would get the ALB's tags.
    let mut texts = original.into_iter().chain([current.to_owned()]);
    let unchanged = texts.find(|it| annotation::parse(it) == entries);
    unchanged.unwrap_or_else(|| annotation::format(&entries))
}

/// Adds the ledger and the annotation's new text to the one write of the plan.
fn amend(
    plan: &mut Plan,
    live: &Frontend,
    observed: &Observed,
    platform: PlatformSetup,
    mut ledger: Ledger,
    text: Option<String>,
) {
    if plan.role == Role::Reader {
        // No policy writes to this Ingress, but it decides the NLB's tags for those that one does write to.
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
    if ledger.is_spent() {
        annotations.remove(LEDGER);
    }
    leave_bookkeeping(annotations, live.annotations(), &contested(live, observed));
    plan.writes.extend(Write::of_metadata(live, &next));
    plan.ledger = ledger;
}

/// Gives the plan of one Ingress the facts about the NLB. `entries` are those of the annotation after the writes.
fn report(plan: &mut Plan, entries: &StringMap, obstacle: Option<Obstacle>, holders: &[&Frontend]) {
    let name = |it: &&Frontend| format!("{}/{}", it.namespace(), it.name());
    let names = Vec::from_iter(holders.iter().map(name)).join(", ");
    if holders.iter().any(|it| written(it) != written(holders[0])) {
        let message = format!(
            "the Ingresses {names} differ in annotation {FRONTEND_NLB_TAGS}, which stops the whole group; \
             keep it only on the one that had it first"
        );
        let verdict = ConditionValue::no(Reason::Conflict, message);
        plan.subject.add_fault(Audience::NoPolicy, None, verdict);
    }
    let Some(declared) = &mut plan.subject.declared else {
        return;
    };
    // Keys that are about to be written, or that are written past the controller, need no entry.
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
    let Some(obstacle) = obstacle else {
        return;
    };
    let (reason, why) = match obstacle {
        Obstacle::SeveralHaveIt => (
            Reason::Contested,
            format!(
                "lbsteward does not write it while several Ingresses have it ({names}); keep it on one of them, or add the tag on all"
            ),
        ),
        Obstacle::Reverted => (
            Reason::Contested,
            format!(
                "the owner of Ingress {names} keeps reverting it; add the tag through that owner"
            ),
        ),
        Obstacle::Full => (
            Reason::TooManyTags,
            format!("on Ingress {names} it has no room for another tag; drop some of its entries"),
        ),
    };
    for key in lacking {
        let message = format!(
            "the frontend NLB does not get tag {key:?}: annotation {FRONTEND_NLB_TAGS} replaces all its tags, and {why}"
        );
        let verdict = ConditionValue::no(reason, message);
        plan.subject
            .add_fault(Audience::Source, Some(&key), verdict);
    }
}
