//! A cluster and an AWS account as release 0.1.0 left them, from `tests/fixtures/first-release/`.
//! Only for a test that runs [`World::alone_with`].

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::account::Tags;
use super::replacement::name_of;
use super::{Fault, Ingress, LEDGER, RUNTIME, Request, World, in_repo, items, text, with};

/// The namespace in which the fixtures were captured.
const NAMESPACE: &str = "first-release";

/// A load balancer, or one of its listeners, target groups and security groups.
#[derive(Deserialize)]
struct Part {
    id: String,
    tags: Tags,
}

impl World {
    /// Restores the objects, the load balancers and their tags, and denies what today's IAM
    /// policy does not allow. Every time is moved, so that the drain of `draining-lb` has lasted `drained`.
    pub fn restore_first_release(&self, drained: SignedDuration) {
        let localized = |file| fixture(file).replace(NAMESPACE, &self.namespace);
        let mut stream = localized("objects.yaml");
        let drain_began = drain_start(&documents(&stream));
        stream = shifted(
            &stream,
            Timestamp::now().duration_since(drain_began) - drained,
        );

        // Owners stand first, or the garbage collector would take their Services.
        let objects = documents(&stream);
        for object in &objects {
            self.store(&with(object.clone(), json!({"status": null})));
        }
        let captured: BTreeMap<String, Vec<Part>> =
            serde_saphyr::from_str(&localized("tags.yaml")).expect("tags by Service");
        for service in objects.iter().filter(|it| it["kind"] == "Service") {
            let name = name_of(service);
            let (parts, built) = (&captured[&name], self.load_balancer_of(&name));
            let address = text(&service["status"]["loadBalancer"]["ingress"][0]["hostname"]);
            stream = (stream.replace(&address, &built.address)).replace(&parts[0].id, &built.id);
            self.restore_tags(&name, parts);
        }
        for object in documents(&stream)
            .iter()
            .filter(|it| it["kind"] != "Service")
        {
            self.store(object);
        }
        let policy = std::fs::read_to_string(in_repo("manifests/aws/iam-policy.json"));
        self.enforce(&policy.expect("the shipped IAM policy"));
    }

    /// Puts that release's CRDs and RBAC in the place of today's.
    pub fn install_first_release(&self) {
        self.kubectl("delete crd exposurepolicies.lbsteward.io", "")
            .success();
        self.install(&fixture("crds.yaml"), &fixture("rbac.yaml"));
    }

    /// Applies these CRDs and this RBAC over whatever is there.
    pub fn install(&self, crds: &str, rbac: &str) {
        self.cluster.install_crds(crds);
        let args = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
        self.cluster.kubectl(&args, rbac).success();
    }

    /// An IngressController that exists already.
    pub fn ingress(&self, name: &str) -> Ingress<'_> {
        Ingress::new(self, name)
    }

    /// Writes to etcd, as the API server would assign another UID. Approvals are bound to it, and
    /// the cloud provider names the load balancer after it.
    fn store(&self, object: &Value) {
        let folder = match text(&object["kind"]).as_str() {
            "Service" => format!("services/specs/{}", self.namespace),
            "IngressController" => format!("lbsteward.io/ingresscontrollers/{}", self.namespace),
            "TagPolicy" => "lbsteward.io/tagpolicies".into(),
            other => panic!("where etcd keeps a {other} is not known"),
        };
        let entry = json!({
            "key": ByteString(format!("/registry/{folder}/{}", name_of(object)).into()),
            "value": ByteString(object.to_string().into()),
        });
        let url = format!("{}/v3/kv/put", self.cluster.endpoints.etcd);
        let request = self.cluster.client.post(url).json(&entry);
        RUNTIME
            .block_on(async { request.send().await?.error_for_status() })
            .expect("etcd takes the object");
    }

    /// Adds to what the cloud provider has written from the Service's annotation.
    fn restore_tags(&self, service: &str, captured: &[Part]) {
        let mut built = self.load_balancer_of(service);
        let (parts, groups) = (built.parts.clone(), built.security_groups.clone());
        assert_eq!(parts.len() + groups.len(), captured.len(), "{service}");
        for (part, Part { tags, .. }) in parts.iter().zip(captured) {
            built.parts = vec![part.clone()];
            built.tag(json!(tags));
            assert_eq!(built.all_tags(part), *tags, "on {part}");
        }
        for (group, Part { tags, .. }) in groups.iter().zip(&captured[parts.len()..]) {
            let mut request = self.cloud.ec2.create_tags().resources(group);
            for (key, value) in tags {
                let tag = aws_sdk_ec2::types::Tag::builder().key(key).value(value);
                request = request.tags(tag.build());
            }
            RUNTIME.block_on(request.send()).expect("CreateTags");
        }
    }

    /// Denies the actions that an IAM policy does not list.
    fn enforce(&self, policy: &str) {
        let policy: Value = serde_json::from_str(policy).expect("an IAM policy");
        let statements = items(&policy["Statement"]).iter();
        let allowed: BTreeSet<_> = statements
            .flat_map(|it| items(&it["Action"]))
            .map(text)
            .collect();
        let (elb, ec2) = (
            Fault::aws(403, "AccessDenied"),
            Fault::ec2(403, "UnauthorizedOperation"),
        );
        for (version, service, denial) in [
            ("2012-06-01", "elasticloadbalancing", elb.clone()),
            ("2015-12-01", "elasticloadbalancing", elb),
            ("2016-11-15", "ec2", ec2),
        ] {
            let allowed = allowed.clone();
            let is_denied = move |request: &Request| {
                matches!(request, Request::Aws { action, parameters }
                    if parameters["Version"] == version && !allowed.contains(&format!("{service}:{action}")))
            };
            self.traffic.inject(is_denied, denial);
        }
    }
}

/// When the one drain among these objects began.
pub fn drain_start(objects: &[Value]) -> Timestamp {
    let start = objects.iter().find_map(|object| {
        let ledger = object["metadata"]["annotations"][LEDGER].as_str()?;
        let ledger: Value = serde_json::from_str(ledger).expect("a ledger");
        ledger["drainingSince"].as_str()?.parse().ok()
    });
    start.expect("a Service that drains")
}

/// Moves every time in `stream`, by whole seconds.
fn shifted(stream: &str, by: SignedDuration) -> String {
    let times = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").expect("a pattern");
    let shift = |found: &Captures| {
        let time: Timestamp = found[0].parse().expect("a time");
        (time + SignedDuration::from_secs(by.as_secs())).to_string()
    };
    times.replace_all(stream, shift).into()
}

fn documents(stream: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(stream).expect("a YAML stream")
}

fn fixture(file: &str) -> String {
    std::fs::read_to_string(in_repo("tests/fixtures/first-release").join(file)).expect(file)
}
