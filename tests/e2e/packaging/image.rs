//! Tests the OCI archive that `make image` packs, and runs the Deployments from its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::install::{kustomize, named, stdout};
use crate::harness::{
    ARBITRARY_USER, Network, Pod, World, assert_mentions, eventually, in_repo, text,
};

const SYSTEM: &str = "lbsteward-system";

/// The archive's manifest, configuration and layer, as skopeo reads them.
struct Image(TempDir);

impl Image {
    /// Returns the image. Concurrent tests share it, because packing takes seconds.
    fn packed() -> Arc<Self> {
        static SHARED: Mutex<Weak<Image>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let image = shared.upgrade().unwrap_or_else(|| Arc::new(Self::pack()));
        *shared = Arc::downgrade(&image);
        image
    }

    fn pack() -> Self {
        let folder = TempDir::new().unwrap();
        let binary = env!("CARGO_BIN_EXE_lbsteward");
        run_in(&folder, in_repo("tools/image"), &[binary, "image.tar"]);
        let name = concat!(
            "oci-archive:image.tar:lbsteward:",
            env!("CARGO_PKG_VERSION")
        );
        // The source is the unsigned file above, so there is no signature policy to apply.
        let copy = ["skopeo", "--insecure-policy", "copy", name, "dir:parts"];
        run_in(&folder, in_repo("tools/run"), &copy);
        Self(folder)
    }

    /// Returns the path of the blob that the manifest lists at this JSON pointer.
    fn part(&self, pointer: &str) -> PathBuf {
        let parts = self.0.path().join("parts");
        let manifest = read_json(parts.join("manifest.json"));
        let digest = text(&manifest.pointer(pointer).expect(pointer)["digest"]);
        parts.join(digest.trim_start_matches("sha256:"))
    }

    fn unpack(&self) -> TempDir {
        let (root, layer) = (TempDir::new().unwrap(), self.part("/layers/0"));
        run_in(&root, "tar".into(), &["-xpf", layer.to_str().unwrap()]);
        root
    }
}

#[track_caller]
fn run_in(folder: &TempDir, program: PathBuf, args: &[&str]) {
    let mut command = Command::new(program);
    stdout(
        command
            .args(args)
            .current_dir(folder)
            .output()
            .expect("it starts"),
    );
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn deployment(folder: &str, name: &str) -> Value {
    named(&kustomize(folder, SYSTEM), "Deployment", name).clone()
}

#[track_caller]
fn assert_confined(pod: &Pod) {
    let user = pod.proc("uid_map");
    assert_eq!(user.split_whitespace().next(), Some(ARBITRARY_USER));
    assert_mentions(&pod.proc("status"), &["CapEff:\t0000000000000000"]);
    for mount in pod.proc("mounts").lines() {
        let fields: Vec<_> = mount.split(' ').collect();
        let is_kernels = fields[1].starts_with("/proc") || fields[1].starts_with("/dev");
        assert!(is_kernels || fields[3].starts_with("ro"), "{mount}");
    }
}

#[test]
fn the_image_is_not_root_and_any_user_can_read_it() {
    let image = Image::packed();
    let root = image.unpack();

    let config = &read_json(image.part("/config"))["config"];
    assert_eq!(config["User"], "65532:65532");
    assert_eq!(config["Entrypoint"], json!(["/lbsteward"]));
    let authorities = fs::read_to_string(root.path().join("etc/ssl/certs/ca-certificates.crt"));
    assert_mentions(&authorities.unwrap(), &["Amazon Root CA 1"]);
    // The tests that run pods cannot check this, because their user is mapped to the files' owner.
    for entry in WalkDir::new(root.path()) {
        let entry = entry.unwrap();
        let mode = fs::metadata(entry.path()).unwrap().permissions().mode();
        assert_eq!(mode & 0o005, (mode >> 6) & 0o005, "{entry:?}");
    }
}

#[test]
fn both_deployments_work_from_the_images_files_on_an_ipv6_cluster() {
    let image = Image::packed();
    let root = image.unpack();
    World::alone_with(&[], |world| {
        let start = |it: &Value| world.start_pod(root.path(), it, Network::Ipv6, &[]);
        let wait_for_leader = |lease: &str| {
            let path = format!("/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/{lease}");
            let holder = || world.cluster.get(&path)["spec"]["holderIdentity"].clone();
            eventually("a leader", holder, Value::is_string);
        };

        let mut pod = start(&deployment("overlays/webhook", "lbsteward"));

        for host in ["::1", "127.0.0.1"] {
            pod.wait_until_ready(host);
            assert_eq!(pod.status_of(host, "metrics", "/metrics"), Some(200));
            // The webhook accepts only POST.
            assert_eq!(pod.status_of(host, "webhook", "/"), Some(405));
        }
        assert_confined(&pod);
        wait_for_leader("lbsteward");
        let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
        let balancer = ingress.load_balancer();
        balancer.tag(json!({"owner": "nobody"}));
        ingress.edit(json!({"tags": {"owner": "platform"}}));
        balancer.wait_for_tags(json!({"owner": "platform"}));
        pod.stop();

        let rbac = fs::read_to_string(in_repo("manifests/nodes/rbac.yaml")).unwrap();
        let create = ["create", "-f", "-"];
        world.cluster.kubectl(&create, &rbac).success();
        let mut pod = start(&deployment("nodes", "lbsteward-nodes"));

        pod.wait_until_ready("::1");
        wait_for_leader("lbsteward-nodes");
        pod.stop();
    });
}

#[test]
fn the_operators_pod_works_on_a_kernel_without_ipv6() {
    let image = Image::packed();
    let (root, world) = (image.unpack(), World::without_operator());
    let deployment = deployment("overlays/webhook", "lbsteward");
    let settings = [("LBSTEWARD_WATCH_NAMESPACE", world.namespace.as_str())];

    let mut pod = world.start_pod(root.path(), &deployment, Network::Ipv4Only, &settings);

    pod.wait_until_ready("127.0.0.1");
    assert_eq!(pod.status_of("127.0.0.1", "webhook", "/"), Some(405));
    assert_eq!(pod.status_of("::1", "metrics", "/readyz"), None);
    world.create_ready(json!({"tags": {"owner": "devops"}}));
    pod.stop();
}
