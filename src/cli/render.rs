//! `lbsteward render`.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, sync::Arc};

use kube::ResourceExt;
use lbsteward_core::{
    api::IngressController,
    audit::{Readings, Snapshot},
    condition::{ConditionStatus, ConditionValue, Reason},
    plan::{self, Observed},
};

use super::{
    input::{Input, Located, as_new},
    options::OfflinePlatform,
    output,
};

/// Print the Services that `run` would create, without a cluster
///
/// Reads IngressControllers, policies, Namespaces and OpenShift's Infrastructure, and skips other
/// kinds. Exits 1, naming the file, the object and the field, if one would be refused or blocked.
#[derive(clap::Args)]
pub struct Render {
    /// A YAML or JSON file, a directory of them, or - for stdin; may be repeated
    #[arg(
        short,
        long,
        env = "LBSTEWARD_FILENAME",
        required = true,
        value_name = "PATH"
    )]
    filename: Vec<PathBuf>,

    #[command(flatten)]
    platform: OfflinePlatform,
}

impl Render {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let input = Input::read(&self.filename);
        let policies = input.compile_policies();
        let problems = [input.problems.clone(), input.broken(&policies)].concat();
        problems
            .iter()
            .for_each(|problem| output::complain(problem));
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
        let cluster = &snapshot.cluster;
        // As if they were applied in this order.
        let mut claimants = BTreeMap::<_, Vec<Arc<IngressController>>>::new();
        for controller in &input.controllers {
            let claims = plan::claimed_by(&controller.object, cluster.platform);
            let earlier = claims
                .iter()
                .filter_map(|claim| claimants.get(claim))
                .flatten();
            let rivals = earlier
                .filter(|it| !is_same(it, &controller.object))
                .cloned()
                .collect();
            let is_created = render(controller, rivals, &snapshot)?;
            is_clean &= is_created;
            if is_created && !claims.is_empty() {
                let mut claimant = controller.object.clone();
                (
                    claimant.metadata.creation_timestamp,
                    claimant.metadata.resource_version,
                ) = (None, None);
                let claimant = Arc::new(claimant);
                for claim in claims {
                    claimants.entry(claim).or_default().push(claimant.clone());
                }
            }
        }
        Ok(exit_code(is_clean))
    }
}

fn is_same(a: &IngressController, b: &IngressController) -> bool {
    (a.namespace(), a.name_any()) == (b.namespace(), b.name_any())
}

/// Returns whether the Service would be created.
fn render(
    controller: &Located<IngressController>,
    rivals: Vec<Arc<IngressController>>,
    snapshot: &Snapshot,
) -> anyhow::Result<bool> {
    let cluster = &snapshot.cluster;
    if let Some(name) = controller.object.spec.existing_service_name() {
        let plan = plan::plan(&controller.object, cluster, &Observed::default());
        let note = format!(
            "{}: Service {name} is someone else's, so none would be created",
            controller.origin
        );
        output::complain(&if plan.admitted.is_true() {
            note
        } else {
            explain(&controller.origin, &plan.admitted)
        });
        return Ok(plan.admitted.is_true());
    }
    if let Some(name) = controller.object.spec.adopt_service_name() {
        output::complain(&format!(
            "{}: Service {name} would be adopted; this is the Service that a replacement would create",
            controller.origin
        ));
    }
    let new = controller.object.without_adoption();
    let placed = as_new(new.clone(), "default");
    let observed = Observed {
        rivals,
        ..snapshot.observe_controller(&placed, &Readings::new())
    };
    let name = observed.namespace.name();
    if cluster.policies.read_namespaces() && !snapshot.namespaces.contains_key(name) {
        output::complain(&format!(
            "{}: Namespace {name} is not in the input, so policies see none of its labels",
            controller.origin
        ));
    }
    let plan = plan::plan(&new, cluster, &observed);
    let compliant = plan.compliance.verdict();
    if compliant.status == ConditionStatus::False {
        output::complain(&explain(&controller.origin, &compliant));
    }
    for finding in plan
        .compliance
        .previewed
        .iter()
        .filter(|it| it.reason != Reason::Pending)
    {
        output::complain(&format!(
            "{}: {}, in mode Audit: {}",
            controller.origin, finding.policy, finding.message
        ));
    }
    if let Some(refusal) = plan.refusal() {
        output::complain(&explain(&controller.origin, refusal));
    } else if let Some(service) = &plan.active {
        // An exported IngressController has a UID. A copy that referred to it alone would be garbage collected.
        let mut service = service.clone();
        service.metadata.owner_references = None;
        output::print(output::yaml_document(&service)?)?;
    }
    Ok(plan.refusal().is_none())
}

fn explain(origin: &str, verdict: &ConditionValue) -> String {
    format!("{origin}: {}: {}", verdict.reason, verdict.message)
}

fn exit_code(is_clean: bool) -> ExitCode {
    if is_clean {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
