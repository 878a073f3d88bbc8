//! `lbsteward explain`.

use anyhow::Context;
use comfy_table::ContentArrangement;
use kube::ResourceExt;
use lbsteward_core::{
    api::{FrontendKind, IngressController, ReplacementPhase},
    audit::{Explanation, Judgement, Row},
    condition, naming,
    plan::RETRY,
    string_map::quoted,
};

use super::{
    input::Input,
    live::ClusterFlags,
    options::{self, NamespaceFlag},
    output::{self, cell, field, wrapped},
};
use crate::kube::client;

/// Show one load balancer: its tags and their sources, its exposure, its policies, and what to do
///
/// It reads the cluster and the cloud, and writes nothing. Exits 0 if all is as it should be, 1 if
/// something is not, and 2 if it could not tell.
#[derive(clap::Args)]
pub struct Explain {
    /// Such as lbic/router, service/web, ingress/shop or gateway/edge
    #[arg(value_name = "KIND/NAME", value_parser = target)]
    target: Target,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone)]
struct Target {
    /// `None` for an IngressController.
    kind: Option<FrontendKind>,
    name: String,
}

fn target(text: &str) -> Result<Target, String> {
    let advice = "write lbic/NAME, service/NAME, ingress/NAME or gateway/NAME";
    let (kind, name) = text.split_once('/').ok_or(advice)?;
    // kubectl prints a kind with its group.
    let kind = match kind.to_lowercase().split('.').next().unwrap_or_default() {
        "lbic" | "ingresscontroller" | "ingresscontrollers" => None,
        "svc" | "service" | "services" => Some(FrontendKind::Service),
        "ing" | "ingress" | "ingresses" => Some(FrontendKind::Ingress),
        "gtw" | "gateway" | "gateways" => Some(FrontendKind::Gateway),
        _ => return Err(advice.to_owned()),
    };
    Ok(Target {
        kind,
        name: options::object_name(name)?,
    })
}

impl Explain {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        let Target { kind, name } = &self.target;
        let connection = client::connect_to(&self.cluster.kube).await?;
        let namespace = self.namespace.or_default(&connection.0);
        // A shard and a Gateway can have their Service in another namespace.
        let reaches_out = *kind == Some(FrontendKind::Gateway)
            || [naming::ROUTER_NAMESPACE, naming::OPERATOR_NAMESPACE].contains(&&*namespace);
        let only = (!reaches_out).then_some(&*namespace);
        let mut live = self
            .cluster
            .read(connection, only, &Input::default())
            .await?;
        let is_direct = matches!(kind, Some(FrontendKind::Ingress | FrontendKind::Gateway));
        if is_direct
            || (kind.is_some()
                && live
                    .with_input
                    .tags
                    .iter()
                    .any(|it| it.header.kinds.contains(&FrontendKind::Gateway)))
        {
            live.snapshot.catalog = live.catalog().await?;
        }
        let title = format!(
            "{} {namespace}/{name}",
            kind.map_or("IngressController".to_owned(), |it| it.to_string())
        );
        let subject = live.snapshot.subject(*kind, &namespace, name).with_context(|| match kind {
            None => format!("there is no {title}"),
            Some(FrontendKind::Service) => format!("there is no {title} of type LoadBalancer"),
            Some(_) => format!("there is no {title} with a load balancer of its own; if a Service stands in front of it, explain that"),
        })?;
        let explanation = live
            .snapshot
            .explain(&subject, &live.read_one(subject.uid()).await?);

        let (steps, result) = next_steps(&explanation);
        let mut text = wrapped("", &title) + "\n";
        text += &summary(&explanation);
        text += &tags(&explanation);
        text += "\nPolicies\n";
        if explanation.policies.is_empty() {
            text += "  There are none.\n";
        }
        text.extend(
            explanation
                .policies
                .iter()
                .map(|(id, verdict)| wrapped("  - ", &format!("{id} {verdict}"))),
        );
        text += "\nWhat to do next\n";
        text += if steps.is_empty() {
            "  Nothing.\n"
        } else {
            &steps
        };
        output::print(text)?;
        Ok(result)
    }
}

fn summary(
    Explanation {
        row,
        controller,
        exposure,
        ..
    }: &Explanation,
) -> String {
    let Some(row) = row else {
        return field("Service", "none");
    };
    let scope = match (row.scope, row.declared_scope) {
        (Some(read), Some(declared)) if read != declared => {
            format!("{read}, as read back; it asks for {declared}")
        }
        (Some(read), _) => format!("{read}, as read back"),
        (None, Some(declared)) => format!("{declared}, as declared; not read back"),
        (None, None) => "not known".to_owned(),
    };
    let ranges: Vec<String> = exposure
        .source_ranges
        .iter()
        .map(ToString::to_string)
        .collect();
    let ranges = match exposure.ranges_voided_by {
        _ if ranges.is_empty() => "all".to_owned(),
        Some(setting) => format!(
            "{}; they have no effect beside {setting}",
            ranges.join(", ")
        ),
        None => format!("{}, as declared", ranges.join(", ")),
    };
    let restrictions: Vec<String> = exposure
        .restrictions
        .iter()
        .map(|(key, value)| format!("{key}: {value}"))
        .collect();
    // An ARN is wider than the terminal, and ends in what tells it from others.
    let id = row.load_balancer.as_deref().map(|id| {
        id.rsplit_once(":loadbalancer/")
            .map_or(id, |(_, name)| name)
            .to_owned()
    });
    [
        ("Service", row.service.clone()),
        (
            "Kept by",
            controller
                .as_ref()
                .map(|it| format!("IngressController {}", it.name_any())),
        ),
        ("Load balancer", id),
        ("Type", row.balancer_kind.clone()),
        (
            "Address",
            row.address.clone().or(Some("none yet".to_owned())),
        ),
        ("Scope", Some(scope)),
        ("Source ranges", row.service.as_ref().map(|_| ranges)),
        (
            "Restricted by",
            Some(restrictions.join(", ")).filter(|it| !it.is_empty()),
        ),
    ]
    .iter()
    .filter_map(|(label, value)| Some(field(label, value.as_ref()?)))
    .collect()
}

fn tags(Explanation { row, tags, .. }: &Explanation) -> String {
    let Some(row) = row else {
        return String::new();
    };
    if tags.is_empty() {
        return "\nTags\n  None are wanted or known.\n".to_owned();
    }
    let mut table = output::table(&["TAG", "WANTED", "IN THE CLOUD", "SOURCE"]);
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(output::WIDTH as u16);
    // So that an empty value is not taken for an absent one.
    let shown = |value: &Option<String>| {
        value.clone().map_or(String::new(), |it| {
            if it.is_empty() { "\"\"".to_owned() } else { it }
        })
    };
    for tag in tags {
        let real = if row.tags.is_some() {
            shown(&tag.real)
        } else {
            "not read".to_owned()
        };
        table.add_row(
            [
                tag.key.clone(),
                shown(&tag.wanted),
                real,
                tag.source.clone(),
            ]
            .map(cell),
        );
    }
    format!("\n{}\n", table.trim_fmt())
}

/// With the worst that they answer to.
fn next_steps(explanation: &Explanation) -> (String, Judgement) {
    let (mut steps, mut result) = (Vec::<String>::new(), Judgement::Compliant);
    let mut commands = Vec::new();
    if let Some(controller) = &explanation.controller {
        result = of_controller(controller, &mut steps, &mut commands);
    }
    if let Some(row) = &explanation.row {
        result = result.max(row.result);
        of_row(row, explanation, &mut steps);
        if !explanation.yielded.is_empty() {
            steps.push(format!("Its owner kept reverting {}, so lbsteward leaves that alone. Stop the reverts, and ask for a retry.", quoted(&explanation.yielded)));
            let object = row.service.as_ref().map_or_else(
                || format!("{}/{}", row.kind.to_lowercase(), row.name),
                |it| format!("service/{it}"),
            );
            commands.push(format!(
                "kubectl -n {} annotate {object} {RETRY}=now",
                row.namespace
            ));
        }
    }
    let steps = steps.iter().map(|it| wrapped("  - ", it));
    (
        steps
            .chain(
                commands
                    .iter()
                    .map(|it| format!("  $ {}\n", output::inert(it))),
            )
            .collect(),
        result,
    )
}

fn of_controller(
    controller: &IngressController,
    steps: &mut Vec<String>,
    commands: &mut Vec<String>,
) -> Judgement {
    let status = controller.status.clone().unwrap_or_default();
    if status.observed_generation != controller.metadata.generation {
        steps.push("The operator has not seen this spec; check that it runs.".to_owned());
        return Judgement::Unknown;
    }
    let troubles: Vec<_> = status
        .conditions
        .iter()
        .filter(|it| {
            it.type_ != "Ready"
                && it.status != "True"
                && it.reason != condition::Reason::NotVerifiable.to_string()
        })
        .collect();
    for it in &troubles {
        // The command below does what the rest of that sentence says.
        let message = it
            .message
            .split("; to approve, run:")
            .next()
            .unwrap_or_default();
        steps.push(format!(
            "{} is {} ({}): {message}",
            it.type_, it.status, it.reason
        ));
    }
    steps.extend(status.warnings);
    if let Some(replacement) = &status.replacement {
        let verb = match replacement.phase {
            ReplacementPhase::AwaitingApproval => Some("approve"),
            ReplacementPhase::Removing => None,
            _ => Some("abort"),
        };
        commands.extend(verb.map(|verb| {
            format!(
                "lbsteward {verb} {} -n {}",
                controller.name_any(),
                controller.namespace().unwrap_or_default()
            )
        }));
    }
    match troubles.iter().any(|it| it.status == "False") {
        true => Judgement::Violation,
        false if troubles.is_empty() => Judgement::Compliant,
        false => Judgement::Unknown,
    }
}

fn of_row(row: &Row, explanation: &Explanation, steps: &mut Vec<String>) {
    let is_ours = |key: &String| {
        explanation.is_tagged
            && explanation
                .tags
                .iter()
                .any(|it| it.key == *key && it.wanted.is_some() && it.wanted != it.real)
    };
    let (lagging, unmet): (Vec<&String>, Vec<_>) =
        row.missing.union(&row.wrong).partition(|key| is_ours(key));
    let about_lagging = |message: &str| {
        lagging
            .iter()
            .any(|key| message.starts_with(&format!("tag {key:?}")))
    };
    let problems = row
        .problems
        .iter()
        .map(|it| &it.message)
        .filter(|it| !about_lagging(it));
    for message in problems.chain(&row.notes) {
        if !steps.iter().any(|it| it.contains(message)) {
            steps.push(message.clone());
        }
    }
    let drifted = quoted(lagging.iter().copied().chain(&row.drifted));
    if !drifted.is_empty() {
        steps.push(match explanation.is_tagged {
            true => format!("The cloud differs in {drifted}. The operator repairs that within one drift interval; if it lasts, see the object's Events."),
            false => format!("The cloud differs from the annotation in {drifted}, and nothing repairs that: name the Service in an IngressController, or require the keys in a TagPolicy with services: All."),
        });
    }
    if !unmet.is_empty() && explanation.controller.is_some() {
        steps.push(format!("Set {} in spec.tags.", quoted(unmet)));
    }
}
