//! Builds one division, a fixed set of objects that the `estate` benchmark repeats to make a large
//! cluster.
//!
//! A division has 50 namespaces and five policies that select them. Each namespace has two
//! LoadBalancer Services and ten Ingresses. Five of the Ingresses have an ALB each, and the other
//! five form one group of three and one group of two.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    aws::{CLIENTS, Member, Tags},
    cloud, ingress,
    sandbox::Sandbox,
    timing::for_each,
};

pub const NAMESPACES: usize = 50;
/// The number of Ingresses on each ALB of a namespace.
const STACK_SIZES: [usize; 7] = [3, 2, 1, 1, 1, 1, 1];
const SERVICES: usize = 2;
/// The number of Ingresses and Services in one namespace.
pub const OBJECTS: usize = 12;

/// The policy `tickets` requires this annotation. One Ingress in each namespace lacks it.
pub const TICKET: &str = "example.com/ticket";
/// The policy `ports` covers only the namespaces that have this label.
pub const REVIEWED: &str = "example.com/reviewed";

pub fn namespace(division: usize, n: usize) -> String {
    format!("d{division}-team{n}")
}

/// Returns the kind, name and spec of each policy, and how many objects in each namespace violate
/// that policy.
pub fn policies(division: usize) -> [(&'static str, String, Value, usize); 5] {
    let name = format!("d{division}");
    let tags = json!({
        "services": "All", "kinds": ["Service", "Ingress"],
        "enforced": {"environment": "prod", "division": name},
        "fromNamespaceLabels": {"team": "example.com/team"},
        "annotations": {"defaults": {"example.com/contact": format!("{name}@example.com")}},
    });
    let required = json!({"services": "All", "required": [
        {"key": "owner", "pattern": r"\w{1,32}"},
        {"key": "cost-center", "pattern": format!("{division}[0-9]{{4}}")},
    ]});
    let tickets = json!({"services": "All", "annotations": {"required": [{"key": TICKET, "pattern": "OPS-[0-9]+"}]}});
    let sources = json!({
        "allowedScopes": ["External"], "external": {"sourceRanges": [CLIENTS]},
        "exceptions": [{"namespace": namespace(division, 1), "kind": "Service", "name": "smtp"}],
    });
    let ports = json!({
        "namespaceSelector": {"matchLabels": {REVIEWED: "true"}},
        "allowedScopes": ["External"], "external": {"ports": [80, 443]},
    });
    [
        ("TagPolicy", "tags", tags, 0),
        ("TagPolicy", "required", required, 0),
        ("TagPolicy", "tickets", tickets, 1),
        ("ExposurePolicy", "sources", sources, 0),
        ("ExposurePolicy", "ports", ports, 0),
    ]
    .map(|(kind, subject, mut spec, violations)| {
        spec["namespaceSelector"]["matchLabels"]["example.com/division"] = json!(name);
        (kind, format!("{name}-{subject}"), spec, violations)
    })
}

/// Creates a division's policies, Services, Ingresses and ALBs. The ALBs are created with the
/// policies' tags, because no AWS Load Balancer Controller runs to apply them.
pub async fn build(sandbox: &Sandbox, division: usize) -> Result<()> {
    for (kind, name, spec, _) in policies(division) {
        sandbox.apply_policy(kind, &name, spec).await?;
    }
    for_each(NAMESPACES, async |n| {
        let (name, division_name) = (namespace(division, n), format!("d{division}"));
        let labels = json!({"example.com/division": division_name, "example.com/team": name, REVIEWED: "true"});
        let object = json!({"metadata": {"name": name, "labels": labels}});
        let namespaces = sandbox.api("", "Namespace", None);
        sandbox.create(&namespaces, &object).await?;
        let cost_center = format!("{division}{n:04}");
        let own = format!("owner=platform,cost-center={cost_center}");
        let tags = [
            ("owner", "platform"),
            ("cost-center", &cost_center),
            ("environment", "prod"),
            ("division", &division_name),
            ("team", &name),
        ];
        let tags = Tags::from(tags.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for (stack, size) in STACK_SIZES.into_iter().enumerate() {
            build_stack(sandbox, &name, stack, size, &own, &tags).await?;
        }
        for n in 0..SERVICES {
            let service = json!({
                "metadata": {"name": format!("tcp{n}"), "annotations": {cloud::TAGS: own, TICKET: "OPS-1"}},
                "spec": {"type": "LoadBalancer", "ports": [{"port": 443}], "loadBalancerSourceRanges": [CLIENTS]},
            });
            let services = sandbox.api("", "Service", Some(&name));
            sandbox.create(&services, &service).await?;
        }
        Ok(())
    })
    .await
}

/// Creates one ALB and the `size` Ingresses that share it.
async fn build_stack(
    sandbox: &Sandbox,
    namespace: &str,
    stack: usize,
    size: usize,
    own_tags: &str,
    all_tags: &Tags,
) -> Result<()> {
    let members = Vec::from_iter((0..size).map(|n| Member {
        namespace: namespace.to_owned(),
        name: format!("web{stack}-{n}"),
        backend: "web".to_owned(),
    }));
    let group = (size > 1).then(|| group(namespace, stack));
    let name = (group.clone()).unwrap_or_else(|| format!("{namespace}/{}", members[0].name));
    let address = (sandbox.aws.account.lock()).build_application(&name, &members, all_tags);
    for Member { name, .. } in &members {
        let mut object = ingress::manifest(name, group.as_deref());
        let annotations = &mut object["metadata"]["annotations"];
        annotations["alb.ingress.kubernetes.io/tags"] = json!(own_tags);
        if stack + 1 < STACK_SIZES.len() {
            annotations[TICKET] = json!("OPS-1");
        }
        ingress::create(sandbox, namespace, &object, &address).await?;
    }
    Ok(())
}

pub fn group(namespace: &str, stack: usize) -> String {
    format!("{namespace}-g{stack}")
}
