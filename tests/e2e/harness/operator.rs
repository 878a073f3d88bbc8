//! One `lbsteward run` or `nodes` process, which a test may stop, kill and start again.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use super::{HTTP, RUNTIME, command::binary, eventually, port::Port, sandbox::Endpoints};

pub struct Operator {
    /// Holds a kubeconfig for each subcommand, and the log.
    home: TempDir,
    subcommand: String,
    /// The namespace to watch. An empty string means all namespaces.
    pub(super) namespace: String,
    aws_url: String,
    region: String,
    trusted_authorities: PathBuf,
    /// Extra environment variables. They override the defaults, which are for AWS.
    pub(super) environment: BTreeMap<String, String>,
    process: Mutex<Option<Process>>,
}

struct Process {
    child: Child,
    metrics: Port,
}

impl Operator {
    /// `kubernetes_urls` maps each subcommand to its proxy for the API server, which determines its
    /// permissions. [`Self::start`] runs the first subcommand.
    pub(super) fn new<const N: usize>(
        namespace: &str,
        kubernetes_urls: [(&str, &str); N],
        aws_url: &str,
        endpoints: &Endpoints,
    ) -> Self {
        let home = TempDir::new().expect("a temporary folder");
        for (subcommand, url) in kubernetes_urls {
            let kubeconfig = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "test",
                "clusters": [{"name": "test", "cluster": {"server": url}}],
                "users": [{"name": "test", "user": {}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            });
            fs::write(home.path().join(subcommand), kubeconfig.to_string()).expect("a kubeconfig");
        }
        Self {
            home,
            subcommand: kubernetes_urls[0].0.into(),
            namespace: namespace.into(),
            aws_url: aws_url.into(),
            region: endpoints.region.clone(),
            trusted_authorities: endpoints.unused_ca_file.clone(),
            environment: BTreeMap::new(),
            process: Mutex::default(),
        }
    }

    pub fn start(&self) {
        self.start_with(|command| command);
    }

    /// Starts the operator on a platform other than AWS.
    pub fn start_on(&self, platform: &str) {
        self.start_with(|command| command.args(["--platform", platform]));
    }

    /// Starts the operator after `adjust` has changed its flags or its environment.
    pub fn start_with(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        let mut process = self.process.lock();
        assert!(process.is_none(), "the operator is running already");
        let metrics = Port::reserve();
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.home.path().join("log"));
        let log = log.expect("a log file");
        let mut command = self.command(&self.subcommand);
        if self.subcommand == "run" {
            command.env("LBSTEWARD_WATCH_NAMESPACE", &self.namespace);
        }
        command
            .args(["--metrics-addr", &metrics.address().to_string()])
            .env("LBSTEWARD_DRIFT_INTERVAL", "1s")
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log);
        let child = adjust(&mut command).spawn().expect("the operator starts");
        *process = Some(Process { child, metrics });
    }

    /// Returns a command that reaches Kubernetes and the cloud through this test's proxies.
    pub(super) fn command(&self, subcommand: &str) -> Command {
        let mut command = binary();
        command
            .arg(subcommand)
            .env("LBSTEWARD_PLATFORM", "aws")
            .env("KUBECONFIG", self.kubeconfig(subcommand))
            .env("AWS_ENDPOINT_URL", &self.aws_url)
            .env("AWS_REGION", &self.region)
            // Loading the system's CA certificates would take a large part of the start-up time.
            .env("SSL_CERT_FILE", &self.trusted_authorities)
            .envs(&self.environment);
        command
    }

    pub(super) fn kubeconfig(&self, subcommand: &str) -> PathBuf {
        self.home.path().join(subcommand)
    }

    /// Sends SIGTERM, and asserts a clean exit.
    #[track_caller]
    pub fn stop(&self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait_for_exit(), Some(0), "the exit code after SIGTERM");
    }

    pub fn signal(&self, signal: Signal) {
        let pid = self.with_process(|it| Pid::from_child(&it.child));
        kill_process(pid, signal).expect("the operator is alive");
    }

    /// Sends SIGKILL, if the operator is running.
    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().take() {
            process.child.kill().expect("the operator can be killed");
            process.child.wait().expect("the operator ends");
        }
    }

    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    /// Waits for the process to exit. Returns its exit code, or `None` if a signal ended it.
    #[track_caller]
    pub fn wait_for_exit(&self) -> Option<i32> {
        let poll = || self.with_process(|it| it.child.try_wait().expect("a child process"));
        let status = eventually("the operator to exit", poll, Option::is_some);
        *self.process.lock() = None;
        status?.code()
    }

    /// Returns the HTTP status of a path at `--metrics-addr`, or `None` if nothing listens there.
    pub fn probe(&self, path: &str) -> Option<u16> {
        let url = self.with_process(|it| format!("http://{}{path}", it.metrics.address()));
        let answer = RUNTIME.block_on(async { HTTP.get(url).send().await });
        answer.ok().map(|it| it.status().as_u16())
    }

    /// Returns the sum of the series at `/metrics` that have this name and contain all of `labels`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let page = self.metrics_page().expect("/metrics answers");
        page.lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name))
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .reduce(|sum, value| sum + value)
    }

    pub(super) fn metrics_page(&self) -> reqwest::Result<String> {
        let url = self.with_process(|it| format!("http://{}/metrics", it.metrics.address()));
        RUNTIME.block_on(async { HTTP.get(url).send().await?.text().await })
    }

    /// Returns the stdout and stderr of every run so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    fn with_process<T>(&self, action: impl FnOnce(&mut Process) -> T) -> T {
        action(
            self.process
                .lock()
                .as_mut()
                .expect("the operator was started"),
        )
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- the operator's log ---\n{}", self.log());
        }
    }
}
