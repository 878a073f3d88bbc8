//! `lbsteward render`.

use std::process::ExitCode;

use lbsteward_core::{
    api::IngressController,
    audit::{Readings, Snapshot},
    condition::{ConditionStatus, ConditionValue},
    plan::{self, Observed},
    policy::Outcome,
    report::judge_declared,
};

use super::{
    input::{Input, Located, complain_of},
    options::{FilesFlag, OfflinePlatform},
    output,
};

/// Print the Services that `run` would create, without a cluster
///
/// Reads IngressControllers, policies, Namespaces and OpenShift's Infrastructure, and skips other
/// kinds. Exits 1, naming the file, the object and the field, if one would be refused or blocked.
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
        let problems = [input.problems.clone(), input.broken(&policies)].concat();
        complain_of(&problems);
        let mut is_clean = problems.is_empty();
        if input.has_policy() && !input.services.is_empty() {
            output::complain(
                "the input's own Services are not looked at; `lbsteward check` holds them against the policies",
            );
        }
        if input.controllers.is_empty() {
            if is_clean {
                output::complain("the input has no IngressController of lbsteward.io/v1");
            }
            return Ok(exit_code(is_clean));
        }
        let cluster = input.cluster(&self.platform, policies)?;
        let snapshot = input.snapshot(cluster, Vec::new(), "default");
        for (located, placed) in input
            .controllers
            .iter()
            .zip(input.controllers_in("default"))
        {
            is_clean &= render(located, &placed, &snapshot)?;
        }
        Ok(exit_code(is_clean))
    }
}

/// Returns whether the Service would be created. `placed` is the IngressController as the snapshot has it.
fn render(
    controller: &Located<IngressController>,
    placed: &IngressController,
    snapshot: &Snapshot,
) -> anyhow::Result<bool> {
    let (cluster, spec) = (&snapshot.cluster, &controller.object.spec);
    let say = |text: &str| output::complain(&format!("{}: {text}", controller.origin));
    let explain = |it: &ConditionValue| say(&format!("{}: {}", it.reason, it.message));
    if let Some(name) = spec.existing_service_name() {
        let admitted = plan::plan(&controller.object, cluster, &Observed::default()).admitted;
        match admitted.is_true() {
            true => say(&format!(
                "Service {name} is someone else's, so none would be created"
            )),
            false => explain(&admitted),
        }
        return Ok(admitted.is_true());
    }
    if let Some(name) = spec.adopt_service_name() {
        say(&format!(
            "Service {name} would be adopted; this is the Service that a replacement would create"
        ));
    }
    let mut new = placed.without_adoption();
    let observed = snapshot.observe(&new, &Readings::new());
    // A manifest that names no namespace gives a Service that names none.
    new.metadata
        .namespace
        .clone_from(&controller.object.metadata.namespace);
    let name = observed.namespace.name();
    if cluster.policies.read_namespaces() && !snapshot.namespaces.contains_key(name) {
        say(&format!(
            "Namespace {name} is not in the input, so policies see none of its labels"
        ));
    }
    let plan = plan::plan(&new, cluster, &observed);
    let compliance = judge_declared(cluster, &plan);
    let compliant = compliance.verdict();
    if compliant.status == ConditionStatus::False {
        explain(&compliant);
    }
    if plan.refusal().is_none() {
        let unknown = compliance.of_policies(Outcome::Unknown);
        unknown
            .filter(|it| !it.ports.is_empty())
            .for_each(|it| say(&it.sentence()));
    }
    for finding in plan.previewed.iter().filter(|it| it.fails()) {
        let policy = String::from_iter(finding.policy.iter().map(ToString::to_string));
        say(&format!("{policy}, in mode Audit: {}", finding.sentence()));
    }
    if let Some(refusal) = plan.refusal() {
        explain(refusal);
    } else if let Some(service) = plan.service() {
        // An exported IngressController has a UID. A copy that referred to it alone would be garbage collected.
        let mut service = service.clone();
        service.metadata.owner_references = None;
        output::print(output::yaml_document(&service)?)?;
    }
    Ok(plan.refusal().is_none())
}

fn exit_code(is_clean: bool) -> ExitCode {
    if is_clean {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
