"""Admits or rejects OpenShift's own IngressControllers, with the real operator's messages.

An object is reconciled only when that object changes. So a rejection remains even after the
conflicting object is gone.
"""

from collections.abc import Iterator

from lightkube import Client
from lightkube.generic_resource import create_namespaced_resource
from lightkube.types import PatchType

from sandbox import control_loop
from sandbox.control_loop import Object

NAMESPACE = "openshift-ingress-operator"
DEFAULT_BUFFER_BYTES = 32768
DEFAULT_REWRITE_BYTES = 8192

Router = create_namespaced_resource(
    "operator.openshift.io", "v1", "IngressController", "ingresscontrollers"
)


class Routers:
    def __init__(self, kubernetes: Client) -> None:
        self._kubernetes = kubernetes

    def run(self) -> None:
        control_loop.run(
            self._kubernetes,
            Router,
            watched=lambda router: router["metadata"]["resourceVersion"],
            concerned=lambda _, router: [control_loop.name_of(router)],
            reconcile=self._reconcile,
        )

    def _reconcile(self, namespace: str, name: str) -> None:
        routers = [dict(found) for found in self._kubernetes.list(Router, namespace=NAMESPACE)]
        for router in routers:
            if control_loop.name_of(router) != (namespace, name):
                continue
            status = _status(router, routers)
            if status != router.get("status"):
                self._kubernetes.patch(
                    Router.Status,
                    name,
                    {"status": status},
                    namespace=namespace,
                    patch_type=PatchType.MERGE,
                )


def _status(router: Object, routers: list[Object]) -> Object:
    admitted = {"type": "Admitted", "status": "True", "reason": "Valid"}
    if faults := list(_faults(router, routers)):
        message = faults[0] if len(faults) == 1 else f"[{', '.join(faults)}]"
        admitted |= {"status": "False", "reason": "Invalid", "message": message}
    return {
        "domain": _domain(router),
        "endpointPublishingStrategy": router["spec"].get(
            "endpointPublishingStrategy", {"type": "LoadBalancerService"}
        ),
        "observedGeneration": router["metadata"]["generation"],
        "conditions": [admitted],
    }


def _faults(router: Object, routers: list[Object]) -> Iterator[str]:
    rivals = (it for it in routers if it is not router and _is_admitted(it))
    if rival := next((it for it in rivals if _domain(it) == _domain(router)), None):
        yield f"conflicts with: {rival['metadata']['name']}"
    tuning = router["spec"].get("tuningOptions", {})
    size = tuning.get("headerBufferBytes", DEFAULT_BUFFER_BYTES)
    rewrite = tuning.get("headerBufferMaxRewriteBytes", DEFAULT_REWRITE_BYTES)
    if size <= rewrite:
        yield (
            f"invalid spec.httpHeaderBuffer: headerBufferBytes ({size}) "
            f"must be larger than headerBufferMaxRewriteBytes ({rewrite})"
        )


def _domain(router: Object) -> str:
    """Return the router's original domain. Later edits of `spec.domain` are ignored."""
    return str(router.get("status", {}).get("domain") or router["spec"].get("domain", ""))


def _is_admitted(router: Object) -> bool:
    return any(it["status"] == "True" for it in router.get("status", {}).get("conditions", []))
