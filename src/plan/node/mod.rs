//! Node metadata: what a Node should carry, given each NodeMetadata and what its sources last said.
//! Labels, annotations and taints share one map here, behind a prefix each, and so one diff.

mod entries;
mod machine;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod vm;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::{Reason, Verdict, naming::short_hash};
use crate::tags::{self, Pairs};

pub use machine::{Machine, Machines};
pub use spec::{Declared, SourceKind, SourceSpec};
pub use status::node_status;
pub use vm::{Identity, Vm, Vms};

const LEDGER: &str = "lbsteward.io/node-ledger";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub enum Inventory {
    Machines(Machines),
    Vms(Vms),
}

/// A source's last answer, or why there is none. It is never an empty inventory for "don't know".
pub type Snapshot = Result<Arc<Inventory>, Verdict>;

/// By NodeMetadata and source. One that is absent has not answered yet.
pub type Snapshots = BTreeMap<(String, SourceKind), Snapshot>;

/// What one source says a Node should carry.
#[derive(Debug, Default)]
struct Facts {
    entries: Pairs,
    /// Entries that it could not tell this time; they stay as they are.
    unknown: Vec<String>,
    provider_id: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Ledger {
    v: u32,
    /// Each entry that lbsteward wrote, and `NAME/SOURCE` of the NodeMetadata that it came from.
    #[serde(default)]
    owners: Pairs,
    /// A hash of each value as lbsteward wrote it, which shows when someone else has set the key since.
    #[serde(default)]
    written: Pairs,
    /// Other people's values that ours override; they come back when ours go.
    #[serde(default, skip_serializing_if = "Pairs::is_empty")]
    originals: Pairs,
    /// What a newer release wrote, so that it survives a rollback.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Clone)]
pub struct NodePlan {
    pub next: Node,
    /// For each NodeMetadata that selects the Node, what is wrong.
    pub problems: BTreeMap<String, Vec<Verdict>>,
}

/// `declared` is in order of age: where two want one key, the older wins.
pub fn plan_node(node: &Node, declared: &[Declared], snapshots: &Snapshots) -> NodePlan {
    let selecting: Vec<&Declared> = declared.iter().filter(|it| it.selects(node)).collect();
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
    let overwritten = live.iter().filter(|(key, value)| {
        ledger
            .written
            .get(*key)
            .is_some_and(|hash| *hash != short_hash(value))
    });
    ledger
        .originals
        .extend(overwritten.map(|(key, value)| (key.clone(), value.clone())));
    let (mut wanted, mut owners) = (Pairs::new(), Pairs::new());
    for (declared, source) in declared
        .iter()
        .flat_map(|it| SourceKind::ALL.map(|kind| (it, kind)))
    {
        let owner = format!("{}/{source}", declared.name);
        let held = ledger
            .owners
            .iter()
            .filter(|(_, theirs)| **theirs == owner)
            .map(|(key, _)| key);
        let (mut facts, problem) = facts(node, declared, source, snapshots, held.collect());
        let kept = facts
            .unknown
            .iter()
            .filter(|&key| ledger.owners.get(key) == Some(&owner));
        facts
            .entries
            .extend(kept.filter_map(|key| Some((key.clone(), live.get(key)?.clone()))));

        let mut problems = Vec::from_iter(problem);
        for (key, value) in facts.entries {
            let first = owners.entry(key.clone()).or_insert_with(|| owner.clone());
            if *wanted.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                problems.push(Verdict::no(
                    Reason::Conflict,
                    format!("{key} is set otherwise by NodeMetadata {first}"),
                ));
            }
        }
        plan.problems
            .entry(declared.name.clone())
            .and_modify(|all| all.extend(problems));
        if let Some(id) = facts.provider_id {
            let current = &mut plan.next.spec.get_or_insert_default().provider_id;
            *current = current
                .take()
                .filter(|current| !current.is_empty())
                .or(Some(id));
        }
    }

    // What Cluster API has taken over is let go of, and stays.
    let is_ours = |key: &String| wanted.contains_key(key) || !machine::is_cluster_apis(node, key);
    ledger.originals.retain(|key, _| is_ours(key));
    let owned = ledger
        .owners
        .keys()
        .filter(|key| is_ours(key))
        .cloned()
        .collect();
    tags::borrow(&mut live, &wanted, &owned, &mut ledger.originals);
    ledger.owners = owners;
    ledger.written = wanted
        .iter()
        .map(|(key, value)| (key.clone(), short_hash(value)))
        .collect();
    entries::store(&mut plan.next, live);
    store_ledger(&mut plan.next, &ledger);
    plan
}

/// `held` lists the entries that this source has on the Node now.
fn facts(
    node: &Node,
    declared: &Declared,
    kind: SourceKind,
    snapshots: &Snapshots,
    held: Vec<&String>,
) -> (Facts, Option<Verdict>) {
    let keeping = |keep: &dyn Fn(&str) -> bool| Facts {
        unknown: held
            .iter()
            .filter(|key| keep(key))
            .map(ToString::to_string)
            .collect(),
        ..Facts::default()
    };
    if declared.problem.is_some() {
        return (keeping(&|_| true), None);
    }
    let Some(source) = declared
        .sources
        .get(&kind)
        .filter(|_| declared.selects(node))
    else {
        return (Facts::default(), None);
    };
    let answer = match (snapshots.get(&(declared.name.clone(), kind)), source) {
        (Some(Ok(inventory)), _) => match (&**inventory, source) {
            (Inventory::Machines(machines), SourceSpec::Machines(spec)) => {
                machines.facts(node, spec).map_err(Some)
            }
            (Inventory::Vms(vms), _) => vms.facts(node, source).map_err(Some),
            _ => Err(None),
        },
        // The condition `SourcesReachable` says so, once for all Nodes.
        _ => Err(None),
    };
    match answer {
        Ok(facts) => {
            let stale = facts.unknown.iter().find(|key| held.contains(key));
            let message = stale.map(|key| {
                format!("{kind} no longer shows the value of {key}, which stays as it was")
            });
            (
                facts,
                message.map(|message| Verdict::unknown(Reason::AccessDenied, message)),
            )
        }
        Err(problem) => (keeping(&|key| source.declares(key)), problem),
    }
}

fn own_labels(node: &Node) -> Pairs {
    let mut ledger = read_ledger(node).unwrap_or_default();
    let (mut live, owned) = (entries::of(node), ledger.owners.into_keys().collect());
    tags::borrow(&mut live, &Pairs::new(), &owned, &mut ledger.originals);
    entries::under(&live, entries::LABEL)
}

fn read_ledger(node: &Node) -> Result<Ledger, Verdict> {
    let Some(text) = node.annotations().get(LEDGER) else {
        return Ok(Ledger {
            v: VERSION,
            ..Ledger::default()
        });
    };
    serde_json::from_str(text).ok().filter(|ledger: &Ledger| ledger.v == VERSION).ok_or_else(|| {
        let message = format!("annotation {LEDGER} is damaged, or from a newer lbsteward; remove it to start an empty one");
        Verdict::no(Reason::Conflict, message)
    })
}

fn store_ledger(node: &mut Node, ledger: &Ledger) {
    let annotations = node.annotations_mut();
    annotations.remove(LEDGER);
    if !ledger.owners.is_empty() {
        annotations.insert(LEDGER.to_owned(), serde_json::json!(ledger).to_string());
    }
    // An empty map is stored as none, and would look like a change for ever.
    node.metadata
        .annotations
        .take_if(|annotations| annotations.is_empty());
    node.metadata.labels.take_if(|labels| labels.is_empty());
}
