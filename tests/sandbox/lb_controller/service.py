"""Reads a Service as the AWS Load Balancer Controller does, and decides whether to serve it."""

from typing import Any

from sandbox.lb_controller.product import Product

LEGACY_SETTINGS = ("type", "internal")
ANNOTATION_PREFIX = "service.beta.kubernetes.io/aws-load-balancer-"


class Service:
    def __init__(self, resource: dict[str, Any], product: Product) -> None:
        self._product = product
        self.resource = resource
        metadata = resource["metadata"]
        self.namespace: str = metadata["namespace"]
        self.name: str = metadata["name"]
        self.uid: str = metadata["uid"]
        self.annotations: dict[str, str] = metadata.get("annotations", {})
        self.is_deleted = "deletionTimestamp" in metadata
        self.has_finalizer = product.finalizer in metadata.get("finalizers", [])
        self.spec: dict[str, Any] = resource["spec"]

    @property
    def stack(self) -> str:
        """The controller's name for everything that it builds for this Service."""
        return f"{self.namespace}/{self.name}"

    @property
    def selects_controller(self) -> bool:
        if self.is_deleted:
            return False
        if "loadBalancerClass" in self.spec:
            return bool(self.spec["loadBalancerClass"] == self._product.service_class)
        if self.setting("type") == "external":
            return self.setting("nlb-target-type") in ("ip", "instance")
        return self.setting("type") == "nlb-ip"

    def setting(self, suffix: str) -> str | None:
        if suffix in LEGACY_SETTINGS and not self._product.reads_legacy_annotations:
            return None
        return self.annotations.get(ANNOTATION_PREFIX + suffix)
