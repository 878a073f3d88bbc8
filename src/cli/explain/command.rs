//! The arguments and the main steps of `lbsteward explain`. It finds the load balancer of the given
//! object, reads it from the cloud, and prints each section of the explanation.

use anyhow::Context;
use kube::core::ObjectMeta;
use lbsteward_core::{api::FrontendKind, audit::ComplianceResult, naming, subject::ObjectTitle};

use super::{
    advice::Advice,
    facts::{annotations, summary, tags},
    listeners,
};
use crate::{
    cli::{
        input::Input,
        live::ClusterFlags,
        options::{self, NamespaceFlag},
        output::{self, wrapped},
    },
    kube::client,
};

/// Show the details of one load balancer, and how to fix its problems
///
/// Shows each tag and where it is declared, the listeners, the policies that apply, and what to do
/// next. This command reads the cluster and the cloud, and changes nothing.
///
/// Exits 0 if nothing is wrong, 1 if there is a problem, and 2 if that could not be determined.
#[derive(clap::Args)]
pub struct Explain {
    /// The object to explain, such as service/web, ingress/shop, gateway/edge, or lbic/router for
    /// an IngressController
    #[arg(value_name = "KIND/NAME", value_parser = target)]
    target: Target,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    cluster: ClusterFlags,
}

/// The parsed `KIND/NAME` argument.
#[derive(Clone)]
struct Target {
    /// `None` for an IngressController.
    kind: Option<FrontendKind>,
    name: String,
}

fn target(text: &str) -> Result<Target, String> {
    let advice = "write lbic/NAME, service/NAME, ingress/NAME or gateway/NAME";
    let (kind, name) = text.split_once('/').ok_or(advice)?;
    // Ignore an API group after the kind, as in `ingress.networking.k8s.io/shop`, which kubectl
    // prints.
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
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let Target { kind, name } = &self.target;
        let connection = client::connect_to(&self.cluster.kube).await?;
        let namespace = self.namespace.or_default(&connection.0);
        // The Service of a Gateway or of an OpenShift router shard can be in another namespace. So
        // read all namespaces if the target may be one of these two.
        let needs_all_namespaces = *kind == Some(FrontendKind::Gateway)
            || [naming::ROUTER_NAMESPACE, naming::OPERATOR_NAMESPACE].contains(&&*namespace);
        let only = (!needs_all_namespaces).then_some(&*namespace);
        let mut live = self
            .cluster
            .read(connection, only, &Input::default())
            .await?;
        let is_ingress_or_gateway =
            matches!(kind, Some(FrontendKind::Ingress | FrontendKind::Gateway));
        // Load the Ingresses and Gateways if the target is one of them. Also load them for a
        // Service if a policy covers Gateways, because the Service may belong to a Gateway.
        if is_ingress_or_gateway || (kind.is_some() && live.with_input.cover(FrontendKind::Gateway))
        {
            live.add_catalog().await?;
        }
        live.add_controller_errors().await;
        let object = ObjectMeta {
            name: Some(name.clone()),
            namespace: Some(namespace),
            ..ObjectMeta::default()
        };
        let title = ObjectTitle::of(*kind, &object);
        let explanation = match live.snapshot.frontend_of(&title) {
            Some(frontend) => live.snapshot.explain(&frontend, &live.read_one(&frontend).await),
            None => live.snapshot.explain_controller(&title).with_context(|| match kind {
                None => format!("there is no {title}"),
                Some(FrontendKind::Service) => format!("there is no {title} of type LoadBalancer"),
                Some(_) => format!("there is no {title} with a load balancer of its own; if it is behind a Service, explain that Service"),
            })?,
        };
        let advice = Advice::about(&explanation);

        let mut text = wrapped("", &title.to_string()) + "\n";
        text += &summary(&explanation);
        text.extend(explanation.row.as_ref().map(listeners::section));
        text += &tags(&explanation);
        text += &annotations(&explanation);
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
        output::print(text + &advice.text())?;
        Ok(advice.result.unwrap_or(ComplianceResult::Compliant))
    }
}
