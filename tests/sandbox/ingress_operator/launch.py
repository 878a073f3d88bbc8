"""Makes a sandbox look like OpenShift: its CRDs, its first objects and the stand-in."""

import sys
from pathlib import Path

from sandbox.ingress_operator.routers import NAMESPACE
from sandbox.stack import Sandbox

NAME = "ingress-operator"
PACKAGE = Path(__file__).parent


def start(sandbox: Sandbox) -> None:
    """Return once the cluster's own router is admitted."""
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
