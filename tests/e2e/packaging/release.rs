//! Tests `make dist`, and publishes its output to a registry on loopback.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::install::{named, parse, stdout};
use crate::harness::{Port, assert_mentions, eventually_eq, in_repo, items, lbsteward, text};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") {
    "amd64"
} else {
    "arm64"
};

/// A temporary working folder, in which commands have none of the developer's registry logins.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Runs a shell command, in which `run` is `tools/run` and `release` is `tools/release/run`.
    fn try_out(&self, line: &str) -> Output {
        let tools = r#"run() { "$TOOLS/run" "$@"; }; release() { "$TOOLS/release/run" "$@"; }"#;
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", &format!("{tools}; {line}")]);
        for folder in [
            "DOCKER_CONFIG",
            "HELM_CACHE_HOME",
            "HELM_CONFIG_HOME",
            "TUF_ROOT",
        ] {
            shell.env(folder, self.0.path().join(folder));
        }
        shell
            .env("TOOLS", in_repo("tools"))
            .env("BINARY", env!("CARGO_BIN_EXE_lbsteward"))
            .env(
                "NATIVE",
                format!("lbsteward-{VERSION}-linux-{ARCHITECTURE}"),
            )
            .envs([("VERSION", VERSION), ("COSIGN_PASSWORD", "")])
            .envs([
                ("KUBECONFIG", "/dev/null"),
                ("TUF_MIRROR", "http://127.0.0.1:0"),
            ])
            .env("SYFT_CHECK_FOR_APP_UPDATE", "false");
        shell.current_dir(&self.0).output().expect("bash starts")
    }

    #[track_caller]
    fn sh(&self, line: &str) -> String {
        stdout(self.try_out(line))
    }

    #[track_caller]
    fn refusal_of(&self, line: &str) -> String {
        let output = self.try_out(line);
        assert!(!output.status.success(), "{line}");
        String::from_utf8_lossy(&output.stderr).into()
    }

    fn path(&self) -> &Path {
        self.0.path()
    }
}

struct Registry(Child, Port);

impl Registry {
    fn start() -> Self {
        let port = Port::reserve();
        let mut crane = Command::new(in_repo("tools/run"));
        crane.args(["crane", "registry", "serve", "--address"]);
        crane.arg(port.address().to_string()).stderr(Stdio::null());
        let registry = Self(crane.spawn().expect("tools/run starts"), port);
        eventually_eq(|| TcpStream::connect(registry.1.address()).is_ok(), true);
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// This is a single test, because packing the binary takes most of its time.
#[test]
fn a_release_is_packed_completely_and_published_with_signatures() {
    let workspace = Workspace::new();
    workspace.sh(r#"make -C "$TOOLS/.." dist BINARY="$BINARY" DIST="$PWD/dist""#);

    assert_checksums_cover_every_file(&workspace);
    assert_the_archive_installs(&workspace);
    assert_the_sbom_lists_what_is_linked(&workspace);

    let registry = Registry::start();
    let at = format!("{}/team", registry.1.address());
    // The catalog's real base image is not in the local registry, so lbsteward's own image replaces
    // it.
    let pushed = workspace.sh(&format!(
        "run cosign generate-key-pair
        release publish dist {at} --key cosign.key --opm-image {at}/lbsteward:$VERSION"
    ));

    assert_checksums_cover_every_file(&workspace);
    assert_signed(&workspace, &pushed);
    assert_the_installers_lead_to_the_image(&workspace, &at, &pushed);
}

fn assert_checksums_cover_every_file(workspace: &Workspace) {
    let checked =
        workspace.sh("cd dist; sha256sum --check --strict SHA256SUMS | cut -d: -f1 | sort");
    assert_eq!(
        checked,
        workspace.sh("ls dist | grep -v ^SHA256SUMS | sort")
    );
    assert_eq!(checked.lines().count(), 5);
}

fn assert_the_archive_installs(workspace: &Workspace) {
    workspace.sh("mkdir bin; tar -xf dist/$NATIVE.tar.gz -C bin --strip-components 1");
    let version = workspace.sh("PATH=$PWD/bin:$PATH run kubectl lbsteward --version");
    assert_eq!(version, format!("lbsteward {VERSION}\n"));
    let read =
        |name: &str| fs::read_to_string(workspace.path().join("bin").join(name)).expect(name);
    assert_mentions(&read("LICENSE"), &["Apache License"]);
    for (shell, name) in [
        ("bash", "lbsteward"),
        ("fish", "lbsteward.fish"),
        ("zsh", "_lbsteward"),
    ] {
        let script = lbsteward(&["completions", shell], "").success();
        assert!(
            read(&format!("completions/{shell}/{name}")) == script,
            "{shell}"
        );
    }
}

fn assert_the_sbom_lists_what_is_linked(workspace: &Workspace) {
    let read_back = workspace.sh("run syft convert dist/$NATIVE.cdx.json -o syft-json");
    let read_back: Value = serde_json::from_str(&read_back).unwrap();
    let packages = items(&read_back["artifacts"]).iter();
    let crates: Vec<_> = packages.filter(|it| it["type"] == "rust-crate").collect();
    let lock = fs::read_to_string(in_repo("Cargo.lock")).unwrap();
    for it in &crates {
        let entry = format!("name = {}\nversion = {}\n", it["name"], it["version"]);
        assert!(lock.contains(&entry), "{entry}");
        assert!(!items(&it["licenses"]).is_empty(), "{entry}");
    }
    let lists = |name: &str| crates.iter().any(|it| it["name"] == name);
    for linked in ["lbsteward-core", "kube-client", "aws-sdk-ec2", "ring"] {
        assert!(lists(linked), "{linked}");
    }
    for not_linked in ["proptest", "windows-sys", "serde_derive"] {
        assert!(!lists(not_linked), "{not_linked}");
    }
}

fn assert_signed(workspace: &Workspace, pushed: &str) {
    let by = |key: &str| format!("--key {key}.pub --insecure-ignore-tlog --trusted-root root.json");
    let (ours, other) = (by("cosign"), by("other"));
    workspace.sh("run cosign trusted-root create >root.json");
    workspace.sh("run cosign generate-key-pair --output-key-prefix other");
    // The image, two bundles, the catalog and the chart.
    assert_eq!(pushed.lines().count(), 5, "{pushed}");
    for reference in pushed.lines() {
        workspace.sh(&format!("run cosign verify {ours} {reference}"));
    }
    let checksums = "run cosign verify-blob dist/SHA256SUMS --bundle dist/SHA256SUMS.sigstore.json";
    workspace.sh(&format!("{checksums} {ours}"));
    workspace.refusal_of(&format!("{checksums} {other}"));
}

fn assert_the_installers_lead_to_the_image(workspace: &Workspace, at: &str, pushed: &str) {
    let tag = format!("{at}/lbsteward:{VERSION}");
    let image = format!(
        "{at}/lbsteward@{}",
        workspace.sh(&format!("run crane digest {tag}")).trim()
    );
    assert_eq!(pushed.lines().next(), Some(image.as_str()));
    let index = parse(&workspace.sh(&format!("run crane manifest {image}"))).remove(0);
    assert_eq!(
        index["manifests"][0]["platform"]["architecture"],
        ARCHITECTURE
    );

    workspace.sh(&format!(
        "run helm pull oci://{at}/charts/lbsteward --version $VERSION --plain-http"
    ));
    workspace.sh("cmp lbsteward-$VERSION.tgz dist/lbsteward-$VERSION.tgz");
    let chart = parse(&workspace.sh("run helm template lbsteward-$VERSION.tgz"));
    let pod = &named(&chart, "Deployment", "lbsteward")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], tag);

    let install = "tar -xOf dist/lbsteward-$VERSION-olm.tar.gz --wildcards '*/install.yaml'";
    let install = parse(&workspace.sh(install));
    let catalog = text(&named(&install, "CatalogSource", "lbsteward")["spec"]["image"]);
    assert_eq!(catalog, format!("{at}/lbsteward-catalog:latest"));
    let file_of = |image: &str, path: &str| {
        parse(&workspace.sh(&format!("run crane export {image} - | tar -xO {path}")))
    };
    for package in ["lbsteward", "lbsteward-nodes"] {
        let offered = file_of(&catalog, &format!("configs/{package}/catalog.yaml"));
        let offer = offered.iter().find(|it| it["schema"] == "olm.bundle");
        let bundle = text(&offer.expect("a bundle")["image"]);
        assert!(pushed.lines().any(|it| it == bundle), "{bundle}");
        let config = parse(&workspace.sh(&format!("run crane config {bundle}"))).remove(0);
        let label = "operators.operatorframework.io.bundle.package.v1";
        assert_eq!(config["config"]["Labels"][label], package);
        let csv = file_of(
            &bundle,
            &format!("manifests/{package}.clusterserviceversion.yaml"),
        );
        let pod = &csv[0]["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"];
        assert_eq!(pod["spec"]["containers"][0]["image"], image);
    }
}

#[test]
fn a_wrong_tag_binary_folder_or_registry_is_refused() {
    let workspace = Workspace::new();
    workspace.sh("release check-tag v$VERSION");
    workspace.sh(r"printf '#!/bin/sh\necho lbsteward 0.0.1\n' >old; chmod +x old");
    for (line, words) in [
        ("release check-tag v0.0.1", ["v0.0.1", VERSION]),
        ("release pack old dist", ["0.0.1", VERSION]),
        ("release pack absent dist", ["cannot run", "absent"]),
        (
            "release publish dist 127.0.0.1:0 --key k",
            ["no files", "make dist"],
        ),
        ("release publish dist team --key k", ["team", "HOST/PATH"]),
    ] {
        assert_mentions(&workspace.refusal_of(line), &words);
    }
}
