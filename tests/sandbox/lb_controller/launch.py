"""Starts the AWS Load Balancer Controller or its stand-in, with the same flags and webhook."""

import os
import sys
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import Template

from sandbox import pki
from sandbox.aws.account import CLUSTER_ID, REGION
from sandbox.errors import SandboxError
from sandbox.stack import Sandbox

NAME = "lb-controller"
VARIABLE = "LBSTEWARD_TEST_LBC"
PACKAGE = Path(__file__).parent
STAND_IN = (sys.executable, "-m", "sandbox.lb_controller")
# Some releases of the real controller ignore AWS_ENDPOINT_URL, so the endpoint of every API that
# they call is overridden with a flag.
AWS_APIS = (
    "acm",
    "ec2",
    "ec2metadata",
    "elasticloadbalancing",
    "shield",
    "sts",
    "tagging",
    "waf-regional",
    "wafv2",
)


@dataclass(frozen=True)
class Controller:
    binary: Path | None
    """The real controller, or None for the stand-in."""

    @classmethod
    def from_environment(cls) -> "Controller":
        """Choose the controller from LBSTEWARD_TEST_LBC.

        Call this before the sandbox starts, because the sandbox removes that variable from the
        environment.
        """
        if not (path := os.environ.get(VARIABLE)):
            return cls(None)
        binary = Path(path).resolve()
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            raise SandboxError(
                f"{VARIABLE} is {path}, which is not an executable file; point it at a build of "
                "the AWS Load Balancer Controller, or unset it to use the stand-in"
            )
        return cls(binary)

    def start(self, sandbox: Sandbox) -> Callable[[], None]:
        """Start the controller, and return once the API server calls its webhook.

        The returned function restarts the controller with one more default tag, `company=theirs`.
        """
        if not sandbox.network:
            raise SandboxError("--lb-controller needs --cloud aws")
        sandbox.install_crds(PACKAGE / "crds.yaml")
        sandbox.kubectl("create", "-f", str(PACKAGE / "classes.yaml"))
        port = sandbox.processes.reserve_port()
        certificates = sandbox.folder / NAME
        certificates.mkdir()
        authority = certificates / "ca.crt"
        pki.write_serving_certificate(authority, certificates / "tls.crt", certificates / "tls.key")
        cluster = [
            f"--kubeconfig={sandbox.cluster.kubeconfig}",
            f"--cluster-name={CLUSTER_ID}",
            f"--aws-vpc-id={sandbox.network.vpc_id}",
        ]
        sandbox.processes.start("auto-mode", [*STAND_IN, *cluster, "--auto-mode"])
        flags = [
            *cluster,
            "--external-managed-tags=external",
            f"--webhook-bind-port={port}",
            f"--webhook-cert-dir={certificates}",
        ]

        def launch(default_tags: str) -> None:
            all_flags = [*flags, f"--default-tags={default_tags}"]
            if self.binary:
                _start_real(sandbox, self.binary, all_flags)
            else:
                sandbox.processes.start(NAME, [*STAND_IN, *all_flags])

        def add_default_tag() -> None:
            sandbox.processes.stop(NAME)
            launch("managed-by=lbc,company=theirs")
            sandbox.processes.wait_until(NAME, "start again", lambda: _injects_class(sandbox))

        launch("managed-by=lbc")
        webhook = Template((PACKAGE / "webhook.yaml").read_text()).substitute(
            port=port, authority=b64encode(authority.read_bytes()).decode(), probe_namespace=NAME
        )
        sandbox.kubectl("create", "-f", "-", stdin=webhook)
        sandbox.processes.wait_until(NAME, "inject its class", lambda: _injects_class(sandbox))
        return add_default_tag


def _start_real(sandbox: Sandbox, binary: Path, flags: list[str]) -> None:
    endpoints = ",".join(f"{api}={sandbox.aws_endpoint}" for api in AWS_APIS)
    command = [
        str(binary),
        *flags,
        f"--aws-region={REGION}",
        f"--aws-api-endpoints={endpoints}",
        "--enable-leader-election=false",
        "--enable-shield=false",
        "--enable-waf=false",
        "--enable-wafv2=false",
        # 0 disables these two servers. The webhook has no such flag, and listens on every
        # interface.
        "--metrics-bind-addr=0",
        "--health-probe-bind-addr=0",
    ]
    metadata = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": sandbox.aws_endpoint}
    try:
        sandbox.processes.start(NAME, command, metadata)
    except OSError as error:
        raise SandboxError(f"{VARIABLE} is {binary}, which does not run: {error}") from None


def _injects_class(sandbox: Sandbox) -> bool:
    probe = f"create service loadbalancer probe --tcp=80 --namespace={NAME} --dry-run=server"
    try:
        return bool(sandbox.kubectl(*probe.split(), "--output=jsonpath={.spec.loadBalancerClass}"))
    except SandboxError:
        return False  # The webhook is registered, and does not listen yet.
