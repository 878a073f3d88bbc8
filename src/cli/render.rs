//! `lbsteward render` prints the Service that the operator would create for each IngressController
//! in the input. It uses the operator's own planner, and needs no cluster.

use std::process::ExitCode;

use lbsteward_core::{
    api::IngressController,
    audit::{Readings, Snapshot},
    condition::{ConditionStatus, ConditionValue},
    plan::{self, ObservedState},
    policy::Outcome,
    report::evaluate_declared,
};

use super::{
    input::{Input, LocatedObject, print_problems},
    options::{FilesFlag, OfflinePlatform},
    output,
};

/// Print the Services that the operator would create, without a cluster
///
/// Reads IngressControllers, policies, Namespaces and OpenShift's Infrastructure object from the
/// input, and skips other kinds. Prints one Service for each IngressController.
///
/// Exits 1 if the operator would refuse an IngressController, or if a policy would block it. The
/// error gives the file, the object and the field.
#[derive(clap::Args)]
pub struct Render {
    #[command(flatten)]
    files: FilesFlag,

    #[command(flatten)]
    platform: OfflinePlatform,
}

impl Render {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let input = Input::read(&self.files.filename);
        let policies = input.compile_policies();
        let problems = [input.problems.clone(), input.broken_policies(&policies)].concat();
        print_problems(&problems);
        let mut succeeded = problems.is_empty();
        if input.has_policy() && !input.services.is_empty() {
            output::complain(
                "render ignores the Services in the input; use `lbsteward check` to check them against the policies",
            );
        }
        if input.controllers.is_empty() {
            if succeeded {
                output::complain("the input has no IngressController of lbsteward.io/v1");
            }
            return Ok(exit_code(succeeded));
        }
        let cluster = input.cluster(&self.platform, policies)?;
        let snapshot = input.snapshot(cluster, Vec::new(), "default");
        for (located, namespaced) in input
            .controllers
            .iter()
            .zip(input.controllers_in("default"))
        {
            succeeded &= render(located, &namespaced, &snapshot)?;
        }
        Ok(exit_code(succeeded))
    }
}

/// Prints the Service for one IngressController, or a note on why it would get none. Returns false
/// if the IngressController would be refused.
///
/// `controller` is the object as it is written in the file. `namespaced` is the snapshot's copy of
/// it, which has a default namespace filled in.
fn render(
    controller: &LocatedObject<IngressController>,
    namespaced: &IngressController,
    snapshot: &Snapshot,
) -> anyhow::Result<bool> {
    let (cluster, spec) = (&snapshot.cluster, &controller.object.spec);
    let print_note = |text: &str| output::complain(&format!("{}: {text}", controller.origin));
    let explain = |it: &ConditionValue| print_note(&format!("{}: {}", it.reason, it.message));
    if let Some(name) = spec.existing_service_name() {
        let admitted = plan::plan(&controller.object, cluster, &ObservedState::default()).admitted;
        match admitted.is_true() {
            true => print_note(&format!(
                "Service {name} is owned by another tool or team, so lbsteward would create no Service"
            )),
            false => explain(&admitted),
        }
        return Ok(admitted.is_true());
    }
    if let Some(name) = spec.adopt_service_name() {
        print_note(&format!(
            "Service {name} would be adopted; this is the Service that a replacement would create"
        ));
    }
    let mut new = namespaced.without_adoption();
    let observed = snapshot.observe(&new, &Readings::new());
    // If the manifest specifies no namespace, the printed Service must not have one either.
    new.metadata
        .namespace
        .clone_from(&controller.object.metadata.namespace);
    let name = observed.namespace.name();
    if cluster.policies.read_namespaces() && !snapshot.namespaces.contains_key(name) {
        print_note(&format!(
            "Namespace {name} is not in the input, so policies see none of its labels"
        ));
    }
    let plan = plan::plan(&new, cluster, &observed);
    let compliance = evaluate_declared(cluster, &plan);
    let verdict = compliance.verdict();
    if verdict.status == ConditionStatus::False {
        explain(&verdict);
    }
    if plan.refusal().is_none() {
        // Of the findings that could not be determined, print only those about particular ports.
        let unknown = compliance.of_policies(Outcome::Unknown);
        unknown
            .filter(|it| !it.ports.is_empty())
            .for_each(|it| print_note(&it.sentence()));
    }
    for finding in plan.previewed.iter().filter(|it| it.fails()) {
        let policy = String::from_iter(finding.policy.iter().map(ToString::to_string));
        print_note(&format!("{policy}, in mode Audit: {}", finding.sentence()));
    }
    if let Some(refusal) = plan.refusal() {
        explain(refusal);
    } else if let Some(service) = plan.service() {
        // Remove the owner reference. An IngressController that was exported from a cluster has a
        // UID, so its Service gets an owner reference. If the printed Service were applied where
        // that owner does not exist, the garbage collector would delete it.
        let mut service = service.clone();
        service.metadata.owner_references = None;
        output::print(output::yaml_document(&service)?)?;
    }
    Ok(plan.refusal().is_none())
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
