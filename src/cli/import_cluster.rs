//! `lbsteward import cluster` exports the cluster objects that `check` needs in order to run
//! without a cluster. The command writes nothing to the cluster. It prints only the fields that
//! `check` reads, because the output is meant to be committed and other fields may hold secrets.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{anyhow, bail};
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Namespace,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use lbsteward_core::{
    api::{ExposurePolicy, Infrastructure, OpenShiftConfig, TagPolicy},
    frontend::{ObjectKind, Objects},
    plan::{Cluster, DefaultClass, GlobalTags},
};
use serde_json::{Value, json};

use super::{
    cluster_info::{ClusterInfo, IMPORTED},
    live::list_dynamic,
    options::PlatformName,
    output,
};
use crate::{
    cache::{self, InfrastructureState},
    kube::{
        client::{self, KubeFlags, cause, within_deadline},
        discovery::is_served,
    },
};

const HEADER: &str = "# Written by `lbsteward import cluster`, for `lbsteward check -f`.\n\
                      # These objects are incomplete. Never apply them to a cluster.\n";
const DEFAULT_CLASS_ANNOTATION: &str = "ingressclass.kubernetes.io/is-default-class";

/// The kinds that an IngressClass or a GatewayClass can refer to for its parameters.
const PARAMETERS: [ObjectKind; 4] = [
    ObjectKind::IngressClassParams,
    ObjectKind::AutoModeClassParams,
    ObjectKind::LoadBalancerConfiguration,
    ObjectKind::EnvoyProxy,
];
/// The fields to export from an EnvoyProxy. Its other fields, such as the environment of its pods,
/// can hold secrets.
const ENVOY_PROXY_FIELDS: [&str; 3] = [
    "/spec/mergeGateways",
    "/spec/mergeType",
    "/spec/provider/kubernetes/envoyService",
];
/// The fields to export from OpenShift's Infrastructure, which keeps these settings in its status.
const INFRASTRUCTURE_FIELDS: [&str; 8] = [
    "/status/platformStatus/type",
    "/status/platformStatus/aws/resourceTags",
    "/status/platformStatus/aws/ipFamily",
    "/status/platformStatus/aws/cloudLoadBalancerConfig/dnsType",
    "/status/platformStatus/azure/resourceTags",
    "/status/platformStatus/azure/cloudLoadBalancerConfig/dnsType",
    "/status/platformStatus/gcp/resourceLabels",
    "/status/platformStatus/gcp/cloudLoadBalancerConfig/dnsType",
];
const INGRESS_CONFIG_FIELDS: [&str; 1] = ["/spec/loadBalancer/platform/aws/type"];
const WEBHOOK_FIELDS: [&str; 6] = [
    "/name",
    "/failurePolicy",
    "/matchConditions",
    "/namespaceSelector",
    "/objectSelector",
    "/rules",
];

/// The flags of `import cluster`.
#[derive(clap::Args)]
pub struct ImportCluster {
    /// Omit the cluster's policies, for a pipeline that already has them among its files
    #[arg(long, env = "LBSTEWARD_WITHOUT_POLICIES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    without_policies: bool,

    /// Also export this annotation of each Namespace; may be repeated
    ///
    /// By default, only the annotations that the cluster's policies read are exported. Use this
    /// flag for a policy that is not in the cluster yet.
    #[arg(
        long,
        env = "LBSTEWARD_NAMESPACE_ANNOTATION",
        value_name = "KEY",
        value_delimiter = ','
    )]
    namespace_annotation: Vec<String>,

    #[command(flatten)]
    platform: PlatformName,

    #[command(flatten)]
    kube: KubeFlags,
}

impl ImportCluster {
    /// Reads everything before printing, so that a failure leaves no partial output.
    pub async fn execute(&self) -> anyhow::Result<()> {
        let client = &client::connect(&self.kube).await?;
        let (infrastructure, mut documents) = openshift(client).await?;
        let platform = match self.platform.given() {
            Some(platform) => platform,
            None => cache::platform(client, infrastructure.as_ref()).await?,
        };
        let mut policies = list_kind::<TagPolicy>(client).await?;
        policies.extend(list_kind::<ExposurePolicy>(client).await?);
        let annotation_maps = policies
            .iter()
            .filter_map(|it| it.data["spec"]["fromNamespaceAnnotations"].as_object());
        let mut annotations = BTreeSet::from_iter(
            annotation_maps
                .flat_map(|it| it.values())
                .filter_map(Value::as_str),
        );
        annotations.extend(self.namespace_annotation.iter().map(String::as_str));

        documents.extend(namespaces(client, &annotations).await?);
        documents.extend(classes(client).await?);
        documents.extend(webhooks(client).await?);
        if !self.without_policies {
            documents.extend(policies.iter().map(|it| document(it, &["/spec"])));
        }
        let sorted: BTreeMap<_, _> = documents.iter().map(|it| (identity(it), it)).collect();
        let mut text =
            HEADER.to_owned() + &output::yaml_document(&ClusterInfo::document(platform))?;
        for document in sorted.into_values() {
            text += &output::yaml_document(document)?;
        }
        Ok(output::print(text)?)
    }
}

/// Returns the key by which the output is sorted and deduplicated.
fn identity(document: &Value) -> [Option<&str>; 4] {
    [
        "/kind",
        "/metadata/namespace",
        "/metadata/name",
        "/apiVersion",
    ]
    .map(|it| document.pointer(it)?.as_str())
}

/// Reads OpenShift's Infrastructure and its Ingress configuration. Returns the decoded
/// Infrastructure, and a document to export for each of the two objects. Outside OpenShift, both
/// results are empty.
async fn openshift(client: &Client) -> anyhow::Result<(Option<Infrastructure>, Vec<Value>)> {
    let Some(object) = get_config(client, &Infrastructure::resource()).await? else {
        return Ok((None, Vec::new()));
    };
    let mut documents = vec![document(&object, &INFRASTRUCTURE_FIELDS)];
    let state = InfrastructureState::of(object);
    if let GlobalTags::Unreadable(why) = state.tags {
        bail!("{why}");
    }
    let ingress = get_config(client, &OpenShiftConfig::resource("Ingress")).await?;
    documents.extend(ingress.map(|it| document(&it, &INGRESS_CONFIG_FIELDS)));
    Ok((state.object, documents))
}

/// Returns the Namespaces with all their labels, but only the annotations in `keys`. Any other
/// annotation may hold a secret.
async fn namespaces(client: &Client, keys: &BTreeSet<&str>) -> anyhow::Result<Vec<Value>> {
    let trimmed = |namespace: &DynamicObject| {
        let mut document = document(namespace, &[]);
        document["metadata"]["labels"] = json!(namespace.labels());
        let annotations = namespace.annotations().iter();
        for (key, value) in annotations.filter(|(key, _)| keys.contains(key.as_str())) {
            document["metadata"]["annotations"][key] = json!(value);
        }
        document
    };
    Ok(list_kind::<Namespace>(client)
        .await?
        .iter()
        .map(trimmed)
        .collect())
}

/// Returns the IngressClasses and GatewayClasses, and the parameter objects that they refer to.
async fn classes(client: &Client) -> anyhow::Result<Vec<Value>> {
    const CLASSES: [ObjectKind; 2] = [ObjectKind::IngressClass, ObjectKind::GatewayClass];
    let mut objects = Objects::default();
    // `ObjectKind::resources` omits EnvoyProxy, which is needed only to check manifests.
    let envoy = GroupVersionKind::gvk("gateway.envoyproxy.io", "v1alpha1", "EnvoyProxy");
    let envoy = ApiResource::from_gvk_with_plural(&envoy, "envoyproxies");
    for (kind, resource) in ObjectKind::resources().chain([(ObjectKind::EnvoyProxy, envoy)]) {
        if CLASSES.contains(&kind) || PARAMETERS.contains(&kind) {
            for object in list(client, &resource).await? {
                objects.insert(kind, Arc::new(object));
            }
        }
    }
    let cluster = Cluster::default();
    let default = cluster.classes(&objects).default_name();
    let mut documents = Vec::new();
    for kind in CLASSES {
        for class in objects.of_kind(kind) {
            let mut printed = document(class, &["/spec"]);
            // If several classes claim to be the default, Kubernetes uses the newest. The output
            // has no creation times, so only that class is annotated as the default.
            if kind == ObjectKind::IngressClass && class.metadata.name.as_deref() == default {
                printed["metadata"]["annotations"][DEFAULT_CLASS_ANNOTATION] = json!("true");
            }
            documents.push(printed);
            for reference in ["parameters", "parametersRef"].map(|it| &class.data["spec"][it]) {
                let fields = match reference["kind"].as_str() {
                    Some("EnvoyProxy") => &ENVOY_PROXY_FIELDS[..],
                    _ => &["/spec"],
                };
                let parameters = objects.parameters(reference, "", &PARAMETERS);
                documents.extend(parameters.map(|it| document(it, fields)));
            }
        }
    }
    Ok(documents)
}

/// Returns the MutatingWebhookConfigurations that set a load balancer class on new Services. All
/// other webhooks are removed from each configuration.
async fn webhooks(client: &Client) -> anyhow::Result<Vec<Value>> {
    let sets_class = |it: &&Value| {
        it["name"]
            .as_str()
            .and_then(DefaultClass::class_set_by)
            .is_some()
    };
    let trimmed = |configuration: &DynamicObject| {
        let kept = configuration.data["webhooks"]
            .as_array()?
            .iter()
            .filter(sets_class);
        let kept = Vec::from_iter(kept.map(|it| with_fields(json!({}), it, &WEBHOOK_FIELDS)));
        let mut document = document(configuration, &[]);
        document["webhooks"] = json!(kept);
        (!kept.is_empty()).then_some(document)
    };
    let configurations = list_kind::<MutatingWebhookConfiguration>(client).await?;
    Ok(configurations.iter().filter_map(trimmed).collect())
}

/// Returns a trimmed copy of `object`, annotated as imported. The copy has the object's type, name
/// and namespace, and the `fields` that are present. Each field is a JSON pointer.
fn document(object: &DynamicObject, fields: &[&str]) -> Value {
    let mut head = json!(object.types);
    head["metadata"] = json!({"name": object.metadata.name});
    if let Some(namespace) = object.namespace() {
        head["metadata"]["namespace"] = json!(namespace);
    }
    head["metadata"]["annotations"] = json!({IMPORTED: "true"});
    with_fields(head, &object.data, fields)
}

/// Copies `fields`, which are JSON pointers, from `source` to `target`.
fn with_fields(mut target: Value, source: &Value, fields: &[&str]) -> Value {
    for field in fields {
        if let Some(value) = source.pointer(field) {
            let steps = field.split('/').skip(1);
            *steps.fold(&mut target, |at, step| &mut at[step]) = value.clone();
        }
    }
    target
}

async fn list_kind<K: Resource<DynamicType = ()>>(
    client: &Client,
) -> anyhow::Result<Vec<DynamicObject>> {
    list(client, &ApiResource::erase::<K>(&())).await
}

/// Lists all objects of a kind. Returns an empty list if the API server does not serve the kind.
async fn list(client: &Client, resource: &ApiResource) -> anyhow::Result<Vec<DynamicObject>> {
    let listed = list_dynamic(client, resource).await;
    let mut objects =
        listed.map_err(|error| anyhow!("cannot list {}: {}", resource.plural, cause(&error)))?;
    // The API server omits `apiVersion` and `kind` from the items in a list of a built-in kind.
    let types = DynamicObject::new("", resource).types;
    objects
        .iter_mut()
        .for_each(|it| it.types.clone_from(&types));
    Ok(objects)
}

/// Gets one of OpenShift's cluster-wide configuration objects, which are all named `cluster`.
/// Returns `None` if the object does not exist, or if the API server does not serve its kind.
async fn get_config(
    client: &Client,
    resource: &ApiResource,
) -> anyhow::Result<Option<DynamicObject>> {
    let read = async {
        if !is_served(client, resource).await? {
            return Ok(None);
        }
        let api = Api::all_with(client.clone(), resource);
        within_deadline(api.get_opt(Infrastructure::NAME)).await
    };
    (read.await).map_err(|error| {
        anyhow!(
            "cannot get {}.{}: {}",
            resource.plural,
            resource.group,
            cause(&error)
        )
    })
}
