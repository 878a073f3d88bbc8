//! `lbsteward render`.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use kube::ResourceExt;
use lbsteward_core::{
    api::{IngressController, OpenShiftConfig},
    condition::{ConditionStatus, ConditionValue},
    naming,
    plan::{self, Cluster, GlobalTags, Observed, openshift::object::OpenShiftObject},
    platform::Platform,
    policy::{self, Policy},
    string_map::StringMap,
};

use super::{
    input::{Input, Located},
    options::PlatformFlag,
    output,
};

/// Print the Services that `run` would create, without a cluster
///
/// Reads IngressControllers, TagPolicies, Namespaces and OpenShift's Infrastructure, and skips other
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
    platform: PlatformFlag,
}

impl Render {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let input = Input::read(&self.filename);
        let mut problems = input.problems.clone();
        let policies = input.policies.iter().map(|Located { origin, object }| {
            let policy = Policy::compile(object);
            problems.extend(
                policy
                    .problem
                    .as_ref()
                    .map(|problem| explain(origin, problem)),
            );
            policy
        });
        let policies = policies.collect();
        problems
            .iter()
            .for_each(|problem| output::complain(problem));
        let mut is_clean = problems.is_empty();
        if input.controllers.is_empty() {
            if is_clean {
                output::complain("the input has no IngressController of lbsteward.io/v1");
            }
            return Ok(exit_code(is_clean));
        }
        let cluster = Cluster {
            policies,
            ..self.cluster(&input)?
        };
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
            let is_created = render(controller, rivals, &input, &cluster)?;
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

    fn cluster(&self, input: &Input) -> anyhow::Result<Cluster> {
        let infrastructure = input.infrastructure.as_ref();
        let platform = (self.platform.given())
            .or_else(|| Platform::of_infrastructure(&infrastructure?.object))
            .context("the input has no Infrastructure that names the platform; pass --platform")?;
        let mut cluster = Cluster::new(platform);
        if let Some(Located { origin, object }) = infrastructure {
            let (tags, invalid) = GlobalTags::of(object);
            cluster.global_tags = tags;
            cluster.network = object.network();
            for error in invalid {
                output::complain(&format!("{origin}: {error}; it is left out"));
            }
        }
        Ok(cluster)
    }
}

fn is_same(a: &IngressController, b: &IngressController) -> bool {
    (a.namespace(), a.name_any()) == (b.namespace(), b.name_any())
}

/// Returns whether the Service would be created.
fn render(
    controller: &Located<IngressController>,
    rivals: Vec<Arc<IngressController>>,
    input: &Input,
    cluster: &Cluster,
) -> anyhow::Result<bool> {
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
    let on_openshift = input.infrastructure.is_some() || naming::is_shard(&controller.object);
    let openshift_object = if on_openshift {
        OpenShiftObject::Absent
    } else {
        OpenShiftObject::Unserved
    };
    let observed = Observed {
        native: openshift_object.clone(),
        record: openshift_object,
        rivals,
        openshift: OpenShiftConfig::of(None, input.ingress_config.as_ref()),
        namespace_labels: namespace_labels(controller, input, cluster),
        ..Observed::default()
    };
    let plan = plan::plan(&controller.object, cluster, &observed);
    let compliant = plan.compliance.verdict();
    if compliant.status == ConditionStatus::False {
        output::complain(&explain(&controller.origin, &compliant));
    }
    if let Some(refusal) = plan.refusal() {
        output::complain(&explain(&controller.origin, refusal));
    } else if let Some(service) = &plan.active {
        output::print(output::yaml_document(service)?)?;
    }
    Ok(plan.refusal().is_none())
}

fn namespace_labels(
    controller: &Located<IngressController>,
    input: &Input,
    cluster: &Cluster,
) -> StringMap {
    let name = controller
        .object
        .namespace()
        .unwrap_or_else(|| "default".to_owned());
    let namespace = input
        .namespaces
        .iter()
        .find(|it| it.object.name_any() == name);
    if namespace.is_none() && cluster.policies.iter().any(Policy::reads_namespace_labels) {
        let origin = &controller.origin;
        output::complain(&format!(
            "{origin}: Namespace {name} is not in the input, so policies see none of its labels"
        ));
    }
    let mut labels = namespace
        .map(|it| it.object.labels().clone())
        .unwrap_or_default();
    labels.insert(policy::NAMESPACE_NAME.to_owned(), name);
    labels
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
