//! `--platform auto`, and platforms whose cloud API lbsteward does not read.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, World, aws, scoped};

const AZURE_INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const AZURE_TAGS: &str = "service.beta.kubernetes.io/azure-pip-tags";
const GCP_TYPE: &str = "cloud.google.com/load-balancer-type";
const OPENSTACK_INTERNAL: &str = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const IBM_TYPE: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type";

/// Runs the operator with `--platform auto`, and returns the annotations of the internal Service
/// that it creates.
fn detected(world: &World, name: &str) -> Value {
    world.operator.start_on("auto");
    let ingress = world.create_named(name, Kind::NeverBuilt.spec(scoped("Internal")));
    let service = ingress.wait_for_service();
    world.operator.kill();
    service["metadata"]["annotations"].clone()
}

#[test]
fn auto_prefers_the_infrastructure_object_to_the_nodes() {
    let world = World::openshift_without_operator(json!({}));
    for (kind, key, value) in [
        ("Azure", AZURE_INTERNAL, "true"),
        ("GCP", GCP_TYPE, "Internal"),
        ("OpenStack", OPENSTACK_INTERNAL, "true"),
        ("IBMCloud", IBM_TYPE, "private"),
        // This type names no platform, so the sandbox's Node decides.
        ("External", aws::INTERNAL, "true"),
    ] {
        world.set_platform_type(kind);
        assert_eq!(
            detected(&world, &kind.to_lowercase())[key],
            value,
            "on {kind}"
        );
    }
}

#[test]
fn auto_reads_the_provider_ids_of_nodes() {
    for (to, key, value) in [
        ("aws://", aws::INTERNAL, "true"),
        ("azure://", AZURE_INTERNAL, "true"),
        ("gce://", GCP_TYPE, "Internal"),
    ] {
        let world = World::without_operator();
        let rewrite = Fault::Rewrite { from: "aws://", to };
        world.traffic.inject(|it| it.path_has("/nodes"), rewrite);
        assert_eq!(detected(&world, "public")[key], value, "from {to}");
    }
}

#[test]
fn tags_that_cannot_be_read_back_are_unknown_and_do_not_block_ready() {
    for (platform, annotation) in [("azure", json!("owner=devops")), ("gcp", Value::Null)] {
        let world = World::without_operator();
        world.operator.start_on(platform);
        let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));

        world.set_address(&ingress.wait_for_service(), "lb.example.com");

        ingress.wait_until_ready();
        ingress.wait_for("TagsSynced=Unknown/NotVerifiable");
        assert_eq!(ingress.annotation(AZURE_TAGS), annotation);
        world.traffic.assert_none(|it| it.is_aws());
    }
}
