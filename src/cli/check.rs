//! `lbsteward check`.

use anyhow::ensure;
use lbsteward_core::audit::Judgement;

use super::{
    findings::{Format, Run},
    input::{Input, add_lines, capped, refuse},
    options::{OfflinePlatform, RepositoryFlags},
    output::counted,
};

/// Hold manifests against the policies among them, without a cluster
///
/// Reads a repository of manifests, a kustomization, or what `helm template` prints. It names each
/// exception that applies, and whatever it could not render.
/// Exits 0 if every load balancer would comply, 1 on any violation, and 2 if it could not tell, or
/// there is no policy or no object.
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    files: RepositoryFlags,

    /// The namespace of objects that name none
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE", default_value = "default")]
    namespace: String,

    /// How to print the result; sarif, junit and github are for CI
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    output: Format,

    /// The cluster runs lbsteward's webhook, so that a new object gets every annotation of a policy, also one that sets its scope
    #[arg(long, env = "LBSTEWARD_ASSUME_WEBHOOK")]
    assume_webhook: bool,

    #[command(flatten)]
    platform: OfflinePlatform,
}

impl Check {
    pub fn execute(self) -> anyhow::Result<Judgement> {
        let mut input = Input::read_repository(&self.files);
        let run = self.judge(&mut input).or_else(|error| {
            let mut refusals = capped(&input.problems, "with problems");
            refusals.extend(refusals.is_empty().then(|| format!("{error:#}")));
            self.output.print(&Run {
                refusals,
                ..Run::default()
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

    fn judge(&self, input: &mut Input) -> anyhow::Result<Run> {
        let manifests = input.take_manifests(&self.namespace);
        refuse(&input.problems)?;
        ensure!(
            input.has_policy(),
            "the input has no TagPolicy or ExposurePolicy of lbsteward.io/v1; add the policies with another -f"
        );
        let policies = input.compile_policies();
        input.problems = input.broken(&policies);
        refuse(&input.problems)?;
        let (objects, mut left_out) = (input.others + input.controllers.len(), input.left_out());
        ensure!(
            objects > 0,
            "the input has no object to check beside its policies; {}",
            match left_out.is_empty() {
                true => "did the command that prints them fail?".to_owned(),
                false =>
                    left_out.join("; ")
                        + "; build a kustomization with -k, and a chart with `helm template`",
            }
        );
        let mut cluster = input.cluster(&self.platform, policies.clone())?;
        cluster.assumes_webhook = self.assume_webhook;
        let mut judged = input.judge(&manifests, &cluster);
        let unbuilt = input.doubt_kustomizations(&mut judged, policies.read_namespaces());
        let mut checked = Vec::from_iter(judged.into_iter().map(|it| it.result));

        let count = |result| checked.iter().filter(|it| it.result == result).count();
        let (violating, unknown) = (count(Judgement::Violation), count(Judgement::Unknown));
        let summary = format!(
            "checked {} among {} against {}: {} compliant, {violating} in violation, {unknown} unknown",
            counted(checked.len(), "load balancer", "load balancers"),
            counted(objects, "object", "objects"),
            counted(policies.headers().count(), "policy", "policies"),
            count(Judgement::Compliant),
        );
        if !unbuilt.is_empty() {
            let count = counted(unbuilt.len(), "kustomization", "kustomizations");
            left_out.insert(
                0,
                format!("could not tell what {count} would build, without -k"),
            );
        }
        checked.extend(unbuilt);
        let summary = [vec![summary], left_out].concat().join("; ");
        add_lines(&mut checked, cluster.platform.profile());
        Ok(Run {
            results: checked,
            refusals: Vec::new(),
            unrendered: input.notes(),
            summary: Some(summary),
        })
    }
}
