"""Makes a sandbox look like OpenShift, with its CRDs, initial objects and ingress operator."""

import sys
from pathlib import Path

from sandbox.ingress_operator.routers import NAMESPACE
from sandbox.stack import Sandbox

NAME = "ingress-operator"
PACKAGE = Path(__file__).parent


def start(sandbox: Sandbox) -> None:
    """Start the ingress operator's stand-in, and return once the default router is admitted."""
    sandbox.install_crds(PACKAGE / "crds.yaml")
    sandbox.kubectl("create", "-f", str(PACKAGE / "cluster.yaml"))
    command = [sys.executable, "-m", "sandbox.ingress_operator", str(sandbox.cluster.kubeconfig)]
    sandbox.processes.start(NAME, command)
    verdict = (
        f"get ingresscontrollers.operator.openshift.io default --namespace={NAMESPACE} "
        "--output=jsonpath={.status.conditions}"
    )
    sandbox.processes.wait_until(
        NAME, "admit the default router", lambda: bool(sandbox.kubectl(*verdict.split()))
    )
