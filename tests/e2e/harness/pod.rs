//! Runs a Deployment's container from the image's own files, with bubblewrap in place of a kubelet.
//! The container shares the host's network, so its ports are replaced with free ones.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use reqwest::Certificate;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::port::Port;
use super::sandbox::SYSTEM_NAMESPACE;
use super::{RUNTIME, World, eventually, http_client, in_repo, items, text};

/// A user ID like those that OpenShift assigns. It is not in the image's /etc/passwd, and its group
/// is 0.
pub const ARBITRARY_USER: &str = "1000650000";
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The network of the simulated node.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// The apiserver has an IPv6 address.
    Ipv6,
    /// Opening an IPv6 socket fails, as on a kernel without IPv6.
    Ipv4Only,
}

pub struct Pod {
    /// Holds the log, and the volumes.
    folder: TempDir,
    bwrap: Child,
    ports: BTreeMap<String, Port>,
    authority: PathBuf,
    relay: JoinHandle<()>,
}

impl World {
    /// Starts the Deployment's container. `root` is a copy of the image's files. `settings` are the
    /// environment variables that would come from the ConfigMap.
    pub fn start_pod(
        &self,
        root: &Path,
        deployment: &Value,
        network: Network,
        settings: &[(&str, &str)],
    ) -> Pod {
        let endpoints = &self.sandbox.endpoints;
        let spec = &deployment["spec"]["template"]["spec"];
        let container = &spec["containers"][0];
        let folder = TempDir::new().expect("a temporary folder");
        let file = |name| File::create(folder.path().join(name)).expect(name);

        let mut command = Command::new(in_repo("tools/run"));
        command
            .args(["bwrap", "--die-with-parent", "--json-status-fd", "1"])
            .args(["--unshare-user", "--uid", ARBITRARY_USER, "--gid", "0"])
            .args(["--unshare-pid", "--as-pid-1", "--cap-drop", "ALL"]);
        // A container runtime also creates its mount points in the image's file system.
        let mount_point = |path: &str| fs::create_dir_all(root.join(&path[1..])).expect(path);
        command.arg("--ro-bind").arg(root).arg("/");
        for (flag, path) in [("--proc", "/proc"), ("--dev", "/dev")] {
            mount_point(path);
            command.args([flag, path]);
        }
        let mounts = items(&container["volumeMounts"]).iter();
        let mounts = mounts.map(|it| (text(&it["name"]), text(&it["mountPath"])));
        for (name, path) in mounts.chain([("account".into(), ACCOUNT.into())]) {
            let volume = folder.path().join(&name);
            fs::create_dir(&volume).expect("a folder");
            for (file, content) in self.volume(&name, &text(&spec["serviceAccountName"])) {
                fs::write(volume.join(file), content).expect(file);
            }
            mount_point(&path);
            command.arg("--ro-bind").arg(volume).arg(path);
        }
        command.args(["--chdir", "/", "--clearenv"]);

        let (apiserver, relay) = relay(&endpoints.server, network);
        let mut set = |name: &str, value: &str| {
            command.args(["--setenv", name, value]);
        };
        set("HOME", "/");
        set("KUBERNETES_SERVICE_HOST", &apiserver.ip().to_string());
        set("KUBERNETES_SERVICE_PORT", &apiserver.port().to_string());
        set("AWS_ENDPOINT_URL", &self.aws.url);
        set("AWS_REGION", &endpoints.region);
        set("AWS_EC2_METADATA_DISABLED", "true");
        set("GCE_METADATA_HOST", "127.0.0.1:0");
        set("AZURE_AUTHORITY_HOST", "https://127.0.0.1:0");
        for (name, value) in settings {
            set(name, value);
        }
        let mut ports = BTreeMap::new();
        for variable in items(&container["env"]) {
            let mut value = text(&variable["value"]);
            for declared in items(&container["ports"]) {
                if let Some(host) = value.strip_suffix(&format!(":{}", declared["containerPort"])) {
                    let port = Port::reserve();
                    value = format!("{host}:{}", port.address().port());
                    ports.insert(text(&declared["name"]), port);
                }
            }
            set(&text(&variable["name"]), &value);
        }

        command.stdin(Stdio::null());
        if network == Network::Ipv4Only {
            let filter = folder.path().join("filter");
            fs::write(&filter, no_ipv6_sockets()).expect("a file");
            command.args(["--seccomp", "0"]);
            command.stdin(File::open(filter).expect("the filter"));
        }
        command
            .arg("/lbsteward")
            .args(items(&container["args"]).iter().map(text))
            .stdout(file("status"))
            .stderr(file("log"));
        Pod {
            bwrap: command.spawn().expect("tools/run starts"),
            folder,
            ports,
            authority: endpoints.ca_file.clone(),
            relay,
        }
    }

    /// Returns the files of one of the Deployment's volumes. An optional volume may be empty.
    fn volume(&self, name: &str, account: &str) -> Vec<(&'static str, String)> {
        let authority = &self.sandbox.endpoints.ca_file;
        let read = |path: &Path| fs::read_to_string(path).expect("the sandbox's certificate");
        match name {
            "account" => {
                let args = ["-n", SYSTEM_NAMESPACE, "create", "token", account];
                let token = self.cluster.kubectl(&args, "").success();
                vec![
                    ("token", token.trim().into()),
                    ("ca.crt", read(authority)),
                    ("namespace", SYSTEM_NAMESPACE.into()),
                ]
            }
            "aws-credentials" => {
                let keys = "[default]\naws_access_key_id=testing\naws_secret_access_key=testing\n";
                vec![("credentials", keys.into())]
            }
            "webhook-cert" => vec![
                ("tls.crt", read(&authority.with_file_name("apiserver.crt"))),
                ("tls.key", read(&authority.with_file_name("apiserver.key"))),
            ],
            _ => Vec::new(),
        }
    }
}

impl Pod {
    /// Waits until /readyz succeeds at this address. Panics immediately if the pod has exited.
    #[track_caller]
    pub fn wait_until_ready(&mut self, host: &str) {
        let probe = || {
            assert_eq!(
                self.bwrap.try_wait().expect("a child"),
                None,
                "the pod exited"
            );
            self.status_of(host, "metrics", "/readyz")
        };
        eventually("the pod to be ready", probe, |it| *it == Some(200));
    }

    /// Returns the HTTP status of a GET request to a named port, or `None` if nothing answers.
    pub fn status_of(&self, host: &str, port: &str, path: &str) -> Option<u16> {
        let scheme = if port == "webhook" { "https" } else { "http" };
        let host: IpAddr = host.parse().expect("an address");
        let address = SocketAddr::new(host, self.ports[port].address().port());
        let pem = fs::read(&self.authority).expect("the sandbox's authority");
        let client = http_client(Certificate::from_pem_bundle(&pem).expect("PEM certificates"));
        let request = client.get(format!("{scheme}://{address}{path}"));
        let answer = RUNTIME.block_on(async { request.send().await });
        answer.ok().map(|it| it.status().as_u16())
    }

    /// Reads a file, such as `mounts`, from the `/proc` folder of the container's process.
    pub fn proc(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.pid())).expect(name)
    }

    /// Sends SIGTERM, and asserts a clean exit.
    #[track_caller]
    pub fn stop(mut self) {
        let pid = Pid::from_raw(self.pid()).expect("a process ID");
        kill_process(pid, Signal::TERM).expect("the pod is alive");
        let poll = || self.bwrap.try_wait().expect("a child");
        let status = eventually("the pod to end", poll, Option::is_some);
        assert_eq!(status.and_then(|it| it.code()), Some(0));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    fn pid(&self) -> i32 {
        let status = fs::read_to_string(self.folder.path().join("status")).expect("a file");
        let first = status.lines().next().expect("bubblewrap has started it");
        let first: Value = serde_json::from_str(first).expect("a line of JSON");
        serde_json::from_value(first["child-pid"].clone()).expect("a process ID")
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.relay.abort();
        let _ = self.bwrap.kill().and_then(|()| self.bwrap.wait());
        if std::thread::panicking() {
            eprintln!("--- the pod's log ---\n{}", self.log());
        }
    }
}

/// Forwards connections to the API server, as the `kubernetes` Service does.
fn relay(server: &str, network: Network) -> (SocketAddr, JoinHandle<()>) {
    let server = server.trim_start_matches("https://");
    let server: SocketAddr = server.parse().expect("an address");
    let listener = RUNTIME.block_on(TcpListener::bind(match network {
        Network::Ipv6 => "[::1]:0",
        Network::Ipv4Only => "127.0.0.1:0",
    }));
    let listener = listener.expect("loopback has an address of each family");
    let address = listener.local_addr().expect("a bound address");
    let task = RUNTIME.spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            });
        }
    });
    (address, task)
}

/// Returns a seccomp filter that makes `socket(AF_INET6, ..)` fail as in a kernel without IPv6.
fn no_ipv6_sockets() -> Vec<u8> {
    const SOCKET: u32 = if cfg!(target_arch = "x86_64") {
        41
    } else {
        198
    };
    const AF_INET6: u32 = 10;
    const EAFNOSUPPORT: u32 = 97;
    let load = |offset: u32| (0x20_u16, 0_u8, offset);
    let skip_unless = |value, count| (0x15, count, value);
    let answer = |verdict| (0x06, 0, verdict);
    let [call, first_argument, fail, allow] = [0, 16, 0x0005_0000, 0x7fff_0000];
    let program = [
        load(call),
        skip_unless(SOCKET, 3),
        load(first_argument),
        skip_unless(AF_INET6, 1),
        answer(fail | EAFNOSUPPORT),
        answer(allow),
    ];
    let encode = |(code, skip, value): (u16, u8, u32)| {
        [&code.to_ne_bytes()[..], &[0, skip], &value.to_ne_bytes()].concat()
    };
    program.into_iter().flat_map(encode).collect()
}
