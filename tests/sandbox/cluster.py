"""Runs the sandbox's Kubernetes control plane: etcd, kube-apiserver and the garbage collector."""

import json
import secrets
import ssl
from collections.abc import Mapping
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from sandbox import pki
from sandbox.errors import SandboxError
from sandbox.processes import Processes, is_listening

NODE_PORTS = "20000-32767"
# Makes the Go servers collect garbage less often. By default they do so each time that their small
# heaps double.
FEWER_COLLECTIONS = {"GOGC": "400"}


class Cluster:
    def __init__(self, folder: Path, bin_dir: Path, processes: Processes, node_ports: str) -> None:
        self._folder = folder
        self._bin_dir = bin_dir
        self._processes = processes
        self._node_ports = node_ports
        self._etcd_port = processes.reserve_port()
        self._port = processes.reserve_port()
        self.etcd = f"http://127.0.0.1:{self._etcd_port}"
        self.server = f"https://127.0.0.1:{self._port}"
        self.token = secrets.token_hex(16)
        self.ca_file = folder / "ca.crt"
        self.unused_ca_file = folder / "unused-ca.crt"
        self.kubeconfig = folder / "kubeconfig"

    def start(self) -> None:
        """Start etcd and the API server. Call `wait_until_ready` before using them."""
        self._start_etcd()
        self._write_credentials()
        self._processes.wait_until("etcd", "listen", lambda: is_listening(self._etcd_port))
        self._start_apiserver()

    def wait_until_ready(self) -> None:
        # The default namespace is created by a controller that /readyz does not wait for.
        paths = ("/readyz", "/api/v1/namespaces/default")
        self._processes.wait_until(
            "kube-apiserver", "become ready", lambda: all(map(self._answers, paths))
        )

    def restart_apiserver(self) -> None:
        self._processes.stop("kube-apiserver")
        self._start_apiserver()
        self.wait_until_ready()

    def start_garbage_collector(self) -> None:
        """Start the controllers that delete dependent objects and empty deleted namespaces."""
        self.start_controllers(
            "garbage-collector",
            "kube-controller-manager",
            ["--controllers=garbagecollector,namespace"],
        )

    def restart_garbage_collector(self) -> None:
        """Restart the garbage collector, so that it discovers new CRDs at once.

        Otherwise it looks for them only every 30 seconds.
        """
        if self._processes.is_started("garbage-collector"):
            self._processes.stop("garbage-collector")
        self.start_garbage_collector()

    def start_controllers(self, name: str, tool: str, flags: list[str]) -> None:
        """Start one of the builds of kube-controller-manager against this cluster."""
        self._processes.start(
            name,
            [
                self._bin_dir / tool,
                f"--kubeconfig={self.kubeconfig}",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=200",
                "--kube-api-burst=400",
                *flags,
            ],
        )

    def add_ready_node(self, name: str, provider_id: str, labels: Mapping[str, str]) -> None:
        node = {
            "metadata": {"name": name, "labels": labels},
            "spec": {"providerID": provider_id},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }
        self._request("POST", "/api/v1/nodes", json.dumps(node))

    def _start_etcd(self) -> None:
        peers = f"http://127.0.0.1:{self._processes.reserve_port()}"
        self._processes.start(
            "etcd",
            [
                self._bin_dir / "etcd",
                f"--data-dir={self._folder / 'etcd'}",
                f"--listen-client-urls={self.etcd}",
                f"--advertise-client-urls={self.etcd}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
                "--unsafe-no-fsync",
                # The benchmark writes many revisions between two compactions.
                f"--quota-backend-bytes={8 << 30}",
            ],
            # etcd 3.4 needs ETCD_UNSUPPORTED_ARCH on Arm, and ignores it elsewhere.
            {"ETCD_UNSUPPORTED_ARCH": "arm64", **FEWER_COLLECTIONS},
        )

    def _start_apiserver(self) -> None:
        self._processes.start(
            "kube-apiserver",
            [
                self._bin_dir / "kube-apiserver",
                f"--etcd-servers={self.etcd}",
                "--bind-address=127.0.0.1",
                f"--secure-port={self._port}",
                # This flag rejects loopback addresses. The address is never used, because the
                # endpoint reconciler is off.
                "--advertise-address=192.0.2.1",
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=apiserver.crt",
                "--tls-private-key-file=apiserver.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                "--service-account-key-file=service-accounts.key",
                "--service-account-signing-key-file=service-accounts.key",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-cluster-ip-range=10.96.0.0/16",
                f"--service-node-port-range={self._node_ports}",
                "--enable-priority-and-fairness=false",
            ],
            FEWER_COLLECTIONS,
        )

    def _write_credentials(self) -> None:
        folder = self._folder
        pki.write_serving_certificate(
            self.ca_file, folder / "apiserver.crt", folder / "apiserver.key", pki.rsa_key
        )
        pki.write_serving_certificate(
            self.unused_ca_file, folder / "unused.crt", folder / "unused.key"
        )
        pki.write_key(folder / "service-accounts.key")
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        cluster = {"server": self.server, "certificate-authority": str(self.ca_file)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
            "current-context": "sandbox",
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig, indent=2))

    def _answers(self, path: str) -> bool:
        try:
            self._request("GET", path)
        except (OSError, HTTPException, SandboxError):
            return False
        return True

    def _request(self, method: str, path: str, body: str | None = None) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.ca_file)
        connection = HTTPSConnection("127.0.0.1", self._port, timeout=30, context=context)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise SandboxError(f"{method} {path}: {response.status} {response.read().decode()}")
        finally:
            connection.close()
