//! `lbsteward check`.

use anyhow::ensure;
use lbsteward_core::{
    audit::{CheckResult, Judgement},
    frontend::Catalog,
};

use super::{
    input::Input,
    options::{FilesFlag, OfflinePlatform, OutputFlag},
    output::{self, TextOrJson, counted, inert},
};

/// Hold manifests against the policies among them, without a cluster
///
/// Reads what `helm template` and `kustomize build` print, and names each exception that applies.
/// Exits 0 if every load balancer would comply, 1 on any violation, and 2 if it could not tell, or
/// there is no policy or no object.
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    files: FilesFlag,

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
        let mut input = Input::read_whole(&self.files.filename)?;
        ensure!(
            input.has_policy(),
            "the input has no TagPolicy or ExposurePolicy of lbsteward.io/v1; add the policies with another -f"
        );
        let policies = input.compile_policies();
        let broken = input.broken(&policies);
        ensure!(broken.is_empty(), "{}", broken.join("; "));
        let mut services = input.take_services(&self.namespace)?;
        let objects = input.others + input.controllers.len();
        ensure!(
            objects > 0,
            "the input has no object to check beside its policies; did the command that prints them fail?"
        );
        let cluster = input.cluster(&self.platform, policies.clone())?;
        let frontends = input.take_frontends(&self.namespace)?;
        let catalog = Catalog::of_manifests(cluster.classes(&frontends), &mut services);
        services.retain(|it| cluster.platform.profile().has_load_balancer(it));
        let mut snapshot = input.snapshot(cluster, services, &self.namespace);
        (snapshot.catalog, snapshot.may_lack_namespaces) = (catalog, true);
        let checked = snapshot.check();

        let count = |result| checked.iter().filter(|it| it.result == result).count();
        let (violating, unknown) = (count(Judgement::Violation), count(Judgement::Unknown));
        let summary = format!(
            "checked {} among {} against {}: {} compliant, {violating} in violation, {unknown} unknown",
            counted(checked.len(), "load balancer", "load balancers"),
            counted(objects, "object", "objects"),
            counted(policies.headers().count(), "policy", "policies"),
            count(Judgement::Compliant),
        );
        match self.format.output {
            TextOrJson::Text => {
                output::print(String::from_iter(checked.iter().flat_map(lines)) + &summary + "\n")?
            }
            TextOrJson::Json => {
                output::print(output::json(&checked)?)?;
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
    all.map(|it| inert(&format!("{}: {it}", entry.object)) + "\n")
}
