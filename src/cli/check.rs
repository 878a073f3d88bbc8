//! `lbsteward check`.

use anyhow::ensure;
use lbsteward_core::audit::{CheckResult, Judgement};

use super::{
    input::{Input, refuse},
    options::{OfflinePlatform, OutputFlag, RepositoryFlags},
    output::{self, TextOrJson, counted, inert},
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

    #[command(flatten)]
    format: OutputFlag,

    #[command(flatten)]
    platform: OfflinePlatform,
}

impl Check {
    pub fn execute(self) -> anyhow::Result<Judgement> {
        let mut input = Input::read_repository(&self.files);
        let manifests = input.take_manifests(&self.namespace);
        refuse(&input.problems)?;
        ensure!(
            input.has_policy(),
            "the input has no TagPolicy or ExposurePolicy of lbsteward.io/v1; add the policies with another -f"
        );
        let policies = input.compile_policies();
        refuse(&input.broken(&policies))?;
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
        let cluster = input.cluster(&self.platform, policies.clone())?;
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
        let notes = input.notes();
        match self.format.output {
            TextOrJson::Text => {
                let last = notes.iter().chain([&summary]).map(|it| inert(it) + "\n");
                output::print(String::from_iter(
                    checked.iter().flat_map(lines).chain(last),
                ))?
            }
            TextOrJson::Json => {
                output::print(output::json(&checked)?)?;
                notes.iter().for_each(|it| output::complain(it));
                output::complain(&summary);
            }
        }
        Ok(checked.iter().map(|it| it.result).max().unwrap_or_default())
    }
}

fn lines(entry: &CheckResult) -> impl Iterator<Item = String> {
    let problems = entry.violations.iter();
    let problems = problems.map(|it| format!("{}: {}", it.reason, it.message));
    let all = problems.chain(entry.exceptions.iter().map(ToString::to_string));
    let file = String::from_iter(entry.file.iter().map(|it| format!("{it}: ")));
    // A kustomization has no namespace, and its file says all that its name would.
    let place = match entry.object.namespace.is_empty() {
        true => file + &entry.object.kind,
        false => format!("{file}{}", entry.object),
    };
    all.map(move |it| inert(&format!("{place}: {it}")) + "\n")
}
