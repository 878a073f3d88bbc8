//! Computes the status of a NodeMetadata object from the state of its sources and the problems of
//! the Nodes that it selects.

use k8s_openapi::jiff::Timestamp;

use super::{spec::CheckedNodeMetadata, state::SourceStates};
use crate::{
    api::{NodeMetadataStatus, NodeProblem},
    condition::{ConditionType, ConditionValue, MAX_LISTED, Reason, clip, ready},
};

/// Returns the new status. `nodes` holds the name and problems of each selected Node.
///
/// Returns `None` if the previous status should be kept. That happens after a restart: the previous
/// status still describes the current spec, and a source has not answered yet.
pub fn node_status(
    declared: &CheckedNodeMetadata,
    states: &SourceStates,
    nodes: &[(String, Vec<ConditionValue>)],
    previous: Option<&NodeMetadataStatus>,
    now: Timestamp,
) -> Option<NodeMetadataStatus> {
    let source_problem = declared.sources.keys().find_map(|&kind| {
        match states.get(&(declared.name.clone(), kind)) {
            Some(Ok(_)) => None,
            Some(Err(failure)) => Some(failure.clone()),
            None => Some(ConditionValue::unknown(
                Reason::Pending,
                format!("{kind} has not been read yet"),
            )),
        }
    });
    let is_waiting = source_problem
        .as_ref()
        .is_some_and(|verdict| verdict.reason == Reason::Pending);
    if is_waiting
        && previous.is_some_and(|status| status.observed_generation == declared.generation)
    {
        return None;
    }
    let mut node_problems: Vec<(&String, &ConditionValue)> = nodes
        .iter()
        .flat_map(|(node, all)| all.iter().map(move |it| (node, it)))
        .collect();
    node_problems.sort_by_key(|&(node, verdict)| (node, verdict.reason));
    let nodes_in_sync = nodes
        .iter()
        .filter(|(_, problems)| problems.is_empty())
        .count();

    let synced = match node_problems.first() {
        Some((node, first)) => {
            let message = format!(
                "{} of {} Nodes are not in sync; {node}: {}",
                nodes.len() - nodes_in_sync,
                nodes.len(),
                first.message
            );
            ConditionValue::new(first.status, first.reason, message)
        }
        None if source_problem.is_some() || declared.problem.is_some() => {
            ConditionValue::unknown(Reason::Pending, "the Nodes keep their current metadata")
        }
        None => ConditionValue::yes(Reason::Verified, "every selected Node matches its sources"),
    };
    let reachable = match (&source_problem, &declared.problem) {
        (Some(problem), _) => problem.clone(),
        (None, Some(_)) => ConditionValue::unknown(
            Reason::Pending,
            "no source is read while the spec is invalid",
        ),
        (None, None) => ConditionValue::yes(Reason::Verified, "every source answered"),
    };
    let mut verdicts = vec![
        (
            ConditionType::Admitted,
            declared
                .problem
                .clone()
                .unwrap_or(ConditionValue::yes(Reason::Accepted, "the spec is valid")),
        ),
        (ConditionType::SourcesReachable, reachable),
        (ConditionType::NodesSynced, synced),
    ];
    verdicts.push((
        ConditionType::Ready,
        ready(&verdicts, "the Nodes are as declared"),
    ));
    let previous = previous.map_or(&[][..], |status| &status.conditions);
    let listed = node_problems
        .iter()
        .take(MAX_LISTED)
        .map(|&(node, verdict)| NodeProblem {
            node: node.clone(),
            reason: verdict.reason.to_string(),
            message: clip(verdict.message.clone()),
        });
    Some(NodeMetadataStatus {
        observed_generation: declared.generation,
        matched: nodes.len() as i64,
        synced: if source_problem.is_some() {
            0
        } else {
            nodes_in_sync as i64
        },
        problems: listed.collect(),
        conditions: verdicts
            .into_iter()
            .map(|(kind, it)| it.into_condition(kind, declared.generation, previous, now))
            .collect(),
    })
}
