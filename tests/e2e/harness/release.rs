//! Restores a cluster and an AWS account to the state that an earlier release left, from
//! `tests/fixtures/release-*/`. Use this only in a test that runs in [`World::alone_with`].

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use lbsteward_core::hash::short_hash;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::account::Tags;
use super::cloud::LoadBalancer;
use super::replacement::name_of;
use super::{
    Fault, Ingress, LEDGER, RUNTIME, Request, World, eventually, in_repo, items, text, with,
};

/// The tag with which the AWS Load Balancer Controller identifies each part of an ALB.
const PART_NAME: &str = "ingress.k8s.aws/resource";

/// The fixtures that were captured from one release.
#[derive(Clone, Copy)]
pub struct Release {
    version: &'static str,
    /// The namespace in which the fixtures were captured.
    namespace: &'static str,
}

pub const V0_1: Release = Release {
    version: "0.1.0",
    namespace: "first-release",
};

/// These fixtures include Ingresses, so the sandbox needs `--lb-controller`.
pub const V0_2: Release = Release {
    version: "0.2.0",
    namespace: "release-fixture",
};

impl Release {
    pub fn file(self, name: &str) -> String {
        let path = format!("tests/fixtures/release-{}/{name}", self.version);
        std::fs::read_to_string(in_repo(&path)).expect(&path)
    }
}

/// A load balancer, or one of its listeners, target groups and security groups.
#[derive(Deserialize)]
struct Part {
    id: String,
    tags: Tags,
}

impl World {
    /// Restores the CRDs, the objects, the load balancers and their tags. Also denies every AWS
    /// action that the shipped IAM policy does not allow.
    ///
    /// If `drained` is given, all timestamps are shifted so that the fixtures' one draining Service
    /// has been draining for that long.
    pub fn restore_release(&self, release: Release, drained: Option<SignedDuration>) {
        self.cluster.install_crds(&release.file("crds.yaml"));
        let localized = |file| (release.file(file)).replace(release.namespace, &self.namespace);
        let mut stream = localized("objects.yaml");
        if let Some(drained) = drained {
            let since = Timestamp::now().duration_since(drain_start(&documents(&stream)));
            stream = shifted(&stream, since - drained);
        }

        // The fixtures list owners first. Otherwise the garbage collector would delete their
        // Services.
        let objects = documents(&stream);
        for object in &objects {
            self.store(&with(object.clone(), json!({"status": null})));
        }
        let captured: BTreeMap<String, Vec<Part>> =
            serde_saphyr::from_str(&localized("tags.yaml")).expect("tags by Service or Ingress");
        // A ledger refers to a part by a hash of its ID. The rebuilt parts have new IDs, so the
        // hashes must be updated.
        let as_captured = documents(&release.file("tags.yaml")).remove(0);
        for object in objects.iter().filter(|it| is_frontend(it)) {
            let Some(parts) = captured.get(&name_of(object)) else {
                continue;
            };
            let built = self.wait_until_built(object, parts.len());
            let address = text(&object["status"]["loadBalancer"]["ingress"][0]["hostname"]);
            stream = (stream.replace(&address, &built.address)).replace(&parts[0].id, &built.id);
            for (index, id) in self.restore_tags(built, parts) {
                let old = text(&as_captured[name_of(object)][index]["id"]);
                let quoted_hash = |id| format!("\"{}\"", short_hash(id));
                stream = stream.replace(&quoted_hash(&old), &quoted_hash(&id));
            }
        }
        for (before, after) in objects.iter().zip(documents(&stream)) {
            let ledger = &after["metadata"]["annotations"][LEDGER];
            if !is_frontend(&after) {
                self.store(&after);
            } else if *ledger != before["metadata"]["annotations"][LEDGER] {
                let patch = json!({"metadata": {"annotations": {LEDGER: ledger}}});
                self.cluster.patch(&self.api_path(&after), &patch);
            }
        }
        let policy = std::fs::read_to_string(in_repo("manifests/aws/iam-policy.json"));
        self.enforce(&policy.expect("the shipped IAM policy"));
    }

    /// Returns the AWS tags of all load balancers of a restored release, by the ID of each part.
    pub fn tags_in_aws(&self) -> BTreeMap<String, Tags> {
        let frontends = self
            .kubectl("get services,ingresses -o json", "")
            .document();
        let built = items(&frontends["items"]).iter();
        let built = built.filter_map(|it| self.cloud.find(it));
        built.flat_map(|it| self.tagged_parts(&it)).collect()
    }

    /// Returns a handle for an IngressController that exists already.
    pub fn ingress(&self, name: &str) -> Ingress<'_> {
        Ingress::new(self, name)
    }

    /// Writes the object directly to etcd, because the API server would assign a new UID. Approvals
    /// are tied to the UID, and the cloud provider derives the load balancer's name from it.
    fn store(&self, object: &Value) {
        let folder = match text(&object["kind"]).as_str() {
            "Service" => format!("services/specs/{}", self.namespace),
            "IngressController" => format!("lbsteward.io/ingresscontrollers/{}", self.namespace),
            "Ingress" => format!("ingress/{}", self.namespace),
            "ExposurePolicy" => "lbsteward.io/exposurepolicies".into(),
            "TagPolicy" => "lbsteward.io/tagpolicies".into(),
            other => panic!("the etcd path of a {other} is not known"),
        };
        // The operator assumes that a policy is no older than its CRD, which holds in any real
        // cluster.
        let mut object = object.clone();
        if object["kind"] == "TagPolicy" {
            let crd =
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tagpolicies.lbsteward.io";
            object["metadata"]["creationTimestamp"] =
                self.cluster.get(crd)["metadata"]["creationTimestamp"].take();
        }
        let entry = json!({
            "key": ByteString(format!("/registry/{folder}/{}", name_of(&object)).into()),
            "value": ByteString(object.to_string().into()),
        });
        let url = format!("{}/v3/kv/put", self.cluster.endpoints.etcd);
        let request = self.cluster.client.post(url).json(&entry);
        RUNTIME
            .block_on(async { request.send().await?.error_for_status() })
            .expect("etcd takes the object");
    }

    fn api_path(&self, frontend: &Value) -> String {
        let (namespace, name) = (&self.namespace, name_of(frontend));
        match text(&frontend["kind"]).as_str() {
            "Service" => self.service_path(&name),
            _ => format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses/{name}"),
        }
    }

    /// Waits until the load balancer has this many parts. An address is not enough, because the ALB
    /// of a group gets its address before it has the parts of every member.
    fn wait_until_built(&self, frontend: &Value, parts: usize) -> LoadBalancer<'static> {
        let built = || {
            let live = self.cluster.get(&self.api_path(frontend));
            live["status"]["loadBalancer"]["ingress"].as_array()?;
            self.cloud.find(&live)
        };
        let count = || built().map(|it| it.parts.len() + it.security_groups.len());
        eventually(&name_of(frontend), count, |it| *it == Some(parts));
        built().expect("it was just seen")
    }

    fn tagged_parts(&self, built: &LoadBalancer) -> Vec<(String, Tags)> {
        let parts = (built.parts.iter()).map(|id| (id.clone(), built.all_tags(id)));
        let groups = built.security_groups.iter().map(|id| {
            let tags = serde_json::from_value(self.cloud.security_group_tags(id));
            (id.clone(), tags.expect("a map of tags"))
        });
        parts.chain(groups).collect()
    }

    /// Adds the captured tags to those that the controller wrote from the annotation. Returns the
    /// index of each captured part, with the ID of the corresponding rebuilt part.
    fn restore_tags(&self, mut built: LoadBalancer, captured: &[Part]) -> Vec<(usize, String)> {
        let mut parts = self.tagged_parts(&built);
        parts.sort_by_key(|(_, tags)| tags.get(PART_NAME).cloned());
        let mut order: Vec<_> = (0..captured.len()).collect();
        order.sort_by_key(|&index| captured[index].tags.get(PART_NAME));
        let pairs: Vec<_> = (order.into_iter().zip(parts))
            .map(|(index, (id, _))| (index, id))
            .collect();
        for (index, id) in &pairs {
            let tags = &captured[*index].tags;
            if built.security_groups.contains(id) {
                let mut request = self.cloud.ec2.create_tags().resources(id);
                for (key, value) in tags {
                    let tag = aws_sdk_ec2::types::Tag::builder().key(key).value(value);
                    request = request.tags(tag.build());
                }
                RUNTIME.block_on(request.send()).expect("CreateTags");
            } else {
                built.parts = vec![id.clone()];
                built.tag(json!(tags));
                assert_eq!(built.all_tags(id), *tags, "on {id}");
            }
        }
        pairs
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

/// Returns when the one draining Service among these objects began to drain.
pub fn drain_start(objects: &[Value]) -> Timestamp {
    let start = objects.iter().find_map(|object| {
        let ledger = object["metadata"]["annotations"][LEDGER].as_str()?;
        let ledger: Value = serde_json::from_str(ledger).expect("a ledger");
        ledger["drainingSince"].as_str()?.parse().ok()
    });
    start.expect("a Service that drains")
}

/// Shifts every timestamp in `stream` by a whole number of seconds.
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

/// Returns whether a controller builds a load balancer for this object and writes its status.
fn is_frontend(object: &Value) -> bool {
    object["kind"] == "Service" || object["kind"] == "Ingress"
}
