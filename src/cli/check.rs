//! `lbsteward check` checks manifests against policies without a cluster, typically in CI. The
//! `input` module reads the manifests, and the `findings` module prints the results.

use anyhow::ensure;
use lbsteward_core::audit::ComplianceResult;

use super::{
    findings::{CheckRun, Format},
    input::{Input, add_lines, capped, refuse},
    options::{OfflinePlatform, RepositoryFlags},
    output::counted,
};

/// Check manifests against policies, without a cluster
///
/// The input can be a repository of manifests, a kustomization, or the output of `helm template`.
/// It must include the TagPolicies and ExposurePolicies to check against.
///
/// The output lists the violations and the policy exceptions that apply. It also lists input that
/// was not checked because another tool has to render it first, such as a Helm chart.
///
/// Exits 0 if every load balancer would comply, and 1 if there is a violation. Otherwise exits 2 if
/// a result is unknown, the input cannot be read, or it has no policy or no object to check.
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    files: RepositoryFlags,

    /// The namespace for objects that do not specify one
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE", default_value = "default")]
    namespace: String,

    /// The output format; sarif, junit and github are for CI systems
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    output: Format,

    /// Assume that the cluster runs lbsteward's mutating webhook
    ///
    /// With the webhook, a new object gets all of a policy's annotations when it is created,
    /// including an annotation that makes its load balancer internal or public.
    #[arg(long, env = "LBSTEWARD_ASSUME_WEBHOOK")]
    assume_webhook: bool,

    #[command(flatten)]
    platform: OfflinePlatform,
}

impl Check {
    pub fn execute(self) -> anyhow::Result<ComplianceResult> {
        let mut input = Input::read_repository(&self.files);
        // If the check stops early, the CI formats still print a report, which gives the reasons.
        let run = self.evaluate(&mut input).or_else(|error| {
            let mut refusals = capped(&input.problems, "with problems");
            refusals.extend(refusals.is_empty().then(|| format!("{error:#}")));
            self.output.print(&CheckRun {
                refusals,
                ..CheckRun::default()
            })?;
            Err(error)
        })?;
        self.output.print(&run)?;
        Ok(run
            .results
            .iter()
            .map(|it| it.result)
            .max()
            .unwrap_or_default())
    }

    /// Checks the input against its policies. Fails if the input is unreadable, has an invalid
    /// policy, or has no policy or no object to check.
    fn evaluate(&self, input: &mut Input) -> anyhow::Result<CheckRun> {
        let manifests = input.take_manifests(&self.namespace);
        refuse(&input.problems)?;
        ensure!(
            input.has_policy(),
            "the input has no TagPolicy or ExposurePolicy of lbsteward.io/v1; add the policies with another -f"
        );
        let policies = input.compile_policies();
        input.problems = input.broken_policies(&policies);
        refuse(&input.problems)?;
        let (objects, mut left_out) = (input.others + input.controllers.len(), input.left_out());
        ensure!(
            objects > 0,
            "the input has no object to check besides its policies; {}",
            match left_out.is_empty() {
                true => "did the command that generates the manifests fail?".to_owned(),
                false =>
                    left_out.join("; ")
                        + "; build a kustomization with -k, and a chart with `helm template`",
            }
        );
        let mut cluster = input.cluster(&self.platform, policies.clone())?;
        cluster.assumes_webhook = self.assume_webhook;
        let mut evaluated = input.evaluate(&manifests, &cluster);
        let unbuilt = input.flag_unbuilt_kustomizations(&mut evaluated, policies.read_namespaces());
        let mut checked = Vec::from_iter(evaluated.into_iter().map(|it| it.result));

        let count = |result| checked.iter().filter(|it| it.result == result).count();
        let (violating, unknown) = (
            count(ComplianceResult::Violation),
            count(ComplianceResult::Unknown),
        );
        let summary = format!(
            "checked {} among {} against {}: {} compliant, {violating} in violation, {unknown} unknown",
            counted(checked.len(), "load balancer", "load balancers"),
            counted(objects, "object", "objects"),
            counted(policies.headers().count(), "policy", "policies"),
            count(ComplianceResult::Compliant),
        );
        if !unbuilt.is_empty() {
            let count = counted(unbuilt.len(), "kustomization", "kustomizations");
            left_out.insert(
                0,
                format!("could not determine what {count} would build without -k"),
            );
        }
        checked.extend(unbuilt);
        let summary = [vec![summary], left_out].concat().join("; ");
        add_lines(&mut checked, cluster.platform.profile());
        Ok(CheckRun {
            results: checked,
            refusals: Vec::new(),
            unrendered: input.notes(),
            summary: Some(summary),
        })
    }
}
