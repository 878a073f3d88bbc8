//! Computes the next version of one Node from all NodeMetadata objects and the latest data from
//! their sources. An "entry" is a label, an annotation or a taint. The Node's ledger is an
//! annotation that records which entries lbsteward wrote, so that lbsteward removes only those and
//! restores the values that they overwrote.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};

use super::{
    entries::{self, SourceEntries},
    ledger::{NodeLedger, read_ledger, store_ledger},
    machine,
    spec::{CheckedNodeMetadata, SourceKind, SourceSpec},
    state::{Inventory, SourceStates},
};
use crate::{
    condition::{ConditionValue, Reason},
    hash::short_hash,
    string_map::{StringMap, overlay_restorable},
};

/// The result of planning one Node.
#[derive(Debug, Clone)]
pub struct NodePlan {
    /// The Node as it should be.
    pub next: Node,
    /// The problems with this Node, keyed by the name of each NodeMetadata that selects it.
    pub problems: BTreeMap<String, Vec<ConditionValue>>,
}

/// Returns the Node as it should be, and any problems.
///
/// `declared` lists the NodeMetadata objects, oldest first. If two of them set the same key, the
/// older one wins. `crd_created` is the creation time of the NodeMetadata CRD. It is `None` if that
/// CRD is gone, is being deleted or cannot be read.
pub fn plan_node(
    node: &Node,
    declared: &[CheckedNodeMetadata],
    states: &SourceStates,
    crd_created: Option<Timestamp>,
) -> NodePlan {
    let selecting: Vec<&CheckedNodeMetadata> =
        declared.iter().filter(|it| it.selects(node)).collect();
    let mut plan = NodePlan {
        next: node.clone(),
        problems: selecting
            .iter()
            .map(|it| (it.name.clone(), Vec::new()))
            .collect(),
    };
    let mut ledger = match read_ledger(node) {
        Ok(ledger) => ledger,
        Err(refusal) => {
            plan.problems
                .values_mut()
                .for_each(|problems| problems.push(refusal.clone()));
            return plan;
        }
    };
    let mut live = entries::of(node);
    // If someone else has changed a value that lbsteward wrote, their value becomes the one to
    // restore later.
    let overwritten = live.iter().filter(|(key, value)| {
        ledger
            .written
            .get(*key)
            .is_some_and(|hash| *hash != short_hash(value))
    });
    ledger
        .originals
        .extend(overwritten.map(|(key, value)| (key.clone(), value.clone())));
    let (mut wanted, mut owners) = (StringMap::new(), StringMap::new());
    for (declared, source) in declared
        .iter()
        .flat_map(|it| SourceKind::ALL.map(|kind| (it, kind)))
    {
        let owner = format!("{}/{source}", declared.name);
        let written_keys = ledger
            .owners
            .iter()
            .filter(|(_, theirs)| **theirs == owner)
            .map(|(key, _)| key);
        let (mut from_source, problem) =
            source_entries(node, declared, source, states, written_keys.collect());
        // If the source cannot determine a value that it gave earlier, keep the Node's value.
        let kept = from_source
            .unknown
            .iter()
            .filter(|&key| ledger.owners.get(key) == Some(&owner));
        from_source
            .entries
            .extend(kept.filter_map(|key| Some((key.clone(), live.get(key)?.clone()))));

        let mut problems = Vec::from_iter(problem);
        for (key, value) in from_source.entries {
            let first_owner = owners.entry(key.clone()).or_insert_with(|| owner.clone());
            if *wanted.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                problems.push(ConditionValue::no(
                    Reason::Conflict,
                    format!("{key} is set to a different value by NodeMetadata {first_owner}"),
                ));
            }
        }
        plan.problems
            .entry(declared.name.clone())
            .and_modify(|all| all.extend(problems));
        if let Some(id) = from_source.provider_id {
            let current = &mut plan.next.spec.get_or_insert_default().provider_id;
            *current = current
                .take()
                .filter(|current| !current.is_empty())
                .or(Some(id));
        }
    }

    for (key, owner) in &ledger.owners {
        if let Some(value) = live.get(key)
            && !wanted.contains_key(key)
            && is_retained(name_of(owner), declared, &ledger, crd_created)
        {
            wanted.insert(key.clone(), value.clone());
            owners.insert(key.clone(), owner.clone());
        }
    }
    let created = declared
        .iter()
        .filter_map(|it| Some((it.name.clone(), it.created?)));
    ledger.created.extend(created);
    (ledger.created).retain(|name, _| owners.values().any(|owner| name_of(owner) == name));

    // If Cluster API has started to manage an entry, stop managing it, but leave it on the Node.
    let is_ours =
        |key: &String| wanted.contains_key(key) || !machine::is_managed_by_cluster_api(node, key);
    ledger.originals.retain(|key, _| is_ours(key));
    let owned = ledger
        .owners
        .keys()
        .filter(|key| is_ours(key))
        .cloned()
        .collect();
    overlay_restorable(&mut live, &wanted, &owned, &mut ledger.originals);
    ledger.owners = owners;
    ledger.written = wanted
        .iter()
        .map(|(key, value)| (key.clone(), short_hash(value)))
        .collect();
    entries::store(&mut plan.next, live);
    store_ledger(&mut plan.next, &ledger);
    plan
}

/// Returns the name of the NodeMetadata in `owner`, which has the form `NAME/SOURCE`.
fn name_of(owner: &str) -> &str {
    owner.split_once('/').map_or(owner, |(name, _)| name)
}

/// Whether the NodeMetadata `name` is gone but its entries must stay on the Node.
///
/// Deleting the CRD also deletes every NodeMetadata, and must leave the Nodes unchanged. So the
/// entries are removed only if the CRD has outlived the NodeMetadata, which shows that someone
/// deleted that one object on purpose.
fn is_retained(
    name: &str,
    declared: &[CheckedNodeMetadata],
    ledger: &NodeLedger,
    crd_created: Option<Timestamp>,
) -> bool {
    let crd_outlived_object =
        (crd_created.zip(ledger.created.get(name))).is_some_and(|(crd, object)| crd <= *object);
    !crd_outlived_object && declared.iter().all(|it| it.name != name)
}

/// Returns the entries that one source of a NodeMetadata gives the Node, and any problem with them.
/// `written_keys` lists the keys of the entries that lbsteward has already written from this
/// source.
fn source_entries(
    node: &Node,
    declared: &CheckedNodeMetadata,
    kind: SourceKind,
    states: &SourceStates,
    written_keys: Vec<&String>,
) -> (SourceEntries, Option<ConditionValue>) {
    // Builds a result with no new values. The written keys that pass `keep` stay as they are on the
    // Node.
    let keeping = |keep: &dyn Fn(&str) -> bool| SourceEntries {
        unknown: written_keys
            .iter()
            .filter(|key| keep(key))
            .map(ToString::to_string)
            .collect(),
        ..SourceEntries::default()
    };
    // An invalid spec changes nothing on the Node. The `Admitted` condition reports the problem.
    if declared.problem.is_some() {
        return (keeping(&|_| true), None);
    }
    let Some(source) = declared
        .sources
        .get(&kind)
        .filter(|_| declared.selects(node))
    else {
        return (SourceEntries::default(), None);
    };
    let answer = match (states.get(&(declared.name.clone(), kind)), source) {
        (Some(Ok(inventory)), _) => match (&**inventory, source) {
            (Inventory::Machines(machines), SourceSpec::Machines(spec)) => {
                machines.entries_for(node, spec).map_err(Some)
            }
            (Inventory::Vms(vms), _) => vms.entries_for(node, source).map_err(Some),
            _ => Err(None),
        },
        // The source has failed, or has not answered yet. The `SourcesReachable` condition reports
        // that once, so it is not repeated for each Node.
        _ => Err(None),
    };
    match answer {
        Ok(from_source) => {
            let stale = from_source
                .unknown
                .iter()
                .find(|key| written_keys.contains(key));
            let message = stale.map(|key| {
                format!("{kind} no longer reports a value for {key}, so the Node keeps its current value")
            });
            (
                from_source,
                message.map(|message| ConditionValue::unknown(Reason::AccessDenied, message)),
            )
        }
        Err(problem) => (keeping(&|key| source.declares(key)), problem),
    }
}
