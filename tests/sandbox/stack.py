"""Brings a whole sandbox up in a temporary folder, and takes it down again."""

import importlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox import programs
from sandbox.aws import account, provider
from sandbox.cluster import NODE_PORTS, Cluster
from sandbox.errors import SandboxError
from sandbox.processes import Processes, is_listening

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Prefixes of the environment variables that the sandbox removes. They could point a child process
# at a real cluster or account, or change its behaviour.
CLOUD_SETTINGS = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_")
FOREIGN_SETTINGS = (*CLOUD_SETTINGS, "KUBE", "ETCD_", "LBSTEWARD_", "MOTO_")
CLOUDS = ("aws", "gcp", "azure", "none")


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    bin_dir: Path
    processes: Processes
    cluster: Cluster
    # Unless the cloud is AWS, nothing listens at `aws_endpoint`, and `network` is None.
    aws_endpoint: str
    network: account.Network | None
    # The variables that point lbsteward at the stand-in for GCP or Azure. Empty on AWS.
    cloud_environment: dict[str, str]

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point kubectl, lbsteward and the AWS CLI at this sandbox."""
        return {
            "KUBECONFIG": str(self.cluster.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kubectl-cache"),
            **account.environment(self.aws_endpoint),
            **self.cloud_environment,
        }

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self.output_of(self.bin_dir / "kubectl", *arguments, stdin=stdin)

    def install_crds(self, file: Path) -> None:
        self.kubectl("create", "-f", str(file))
        self.kubectl("wait", "--for=condition=Established", "-f", str(file))

    def output_of(self, program: Path, *arguments: str, stdin: str = "") -> str:
        """Run a program against this sandbox, wait for it, and return its standard output."""
        result = subprocess.run(
            [program, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **self.environment},
        )
        if result.returncode != 0:
            command = shlex.join([program.name, *arguments])
            raise SandboxError(f"{command} failed: {result.stderr.strip()}")
        return result.stdout


@contextmanager
def running(
    *,
    cloud: str = "aws",
    cloud_provider: bool = True,
    garbage_collector: bool = True,
    node_ports: str = NODE_PORTS,
    node_rules: bool = False,
) -> Iterator[Sandbox]:
    bin_dir = programs.fetch()
    _drop_foreign_settings()
    with tempfile.TemporaryDirectory(prefix="lbsteward-sandbox-") as name:
        folder = Path(name)
        processes = Processes(folder)
        try:
            moto_port = processes.reserve_port()
            endpoint = f"http://127.0.0.1:{moto_port}"
            os.environ.update(account.environment(endpoint))
            cluster = Cluster(folder, bin_dir, processes, node_ports)
            network = None
            if cloud == "aws":
                moto = [sys.executable, "-m", "sandbox.aws.server", str(moto_port)]
                processes.start("moto", moto)
            cluster.start()
            if cloud == "aws":
                # Seed the account while the API server, which is the slowest to start, is starting.
                processes.wait_until("moto", "listen", lambda: is_listening(moto_port))
                network = account.seed(endpoint)
            cluster.wait_until_ready()
            if garbage_collector:
                cluster.start_garbage_collector()
            cloud_environment: dict[str, str] = {}
            if network:
                cluster.add_ready_node(
                    network.instance_name,
                    f"aws:///{account.ZONE}/{network.instance_id}",
                    {"topology.kubernetes.io/zone": account.ZONE},
                )
                if cloud_provider:
                    provider.start(cluster, folder, endpoint, network, node_rules=node_rules)
                    provider.wait_until_ready(processes)
            elif cloud != "none":
                launch = importlib.import_module(f"sandbox.{cloud}.launch")
                cloud_environment = launch.start(
                    cluster, processes, folder, provider=cloud_provider
                )
            yield Sandbox(folder, bin_dir, processes, cluster, endpoint, network, cloud_environment)
        finally:
            # A second Ctrl-C must not cut the clean-up short.
            for stop_signal in STOP_SIGNALS:
                signal.signal(stop_signal, signal.SIG_IGN)
            processes.close()


def unwind_on_signals() -> None:
    """Make a signal end the process by an exception, so that `running` cleans up."""
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, lambda number, _: sys.exit(128 + number))


def _drop_foreign_settings() -> None:
    for variable in list(os.environ):
        if variable.startswith(FOREIGN_SETTINGS) or variable.lower().endswith("_proxy"):
            del os.environ[variable]
