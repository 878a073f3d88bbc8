"""A Service as the controller reads it, and whether the controller takes it for its own."""

from typing import Any

CLASS = "service.k8s.aws/nlb"
FINALIZER = "service.k8s.aws/resources"
ANNOTATION_PREFIX = "service.beta.kubernetes.io/aws-load-balancer-"


class Service:
    def __init__(self, resource: dict[str, Any]) -> None:
        metadata = resource["metadata"]
        self.namespace: str = metadata["namespace"]
        self.name: str = metadata["name"]
        self.uid: str = metadata["uid"]
        self.annotations: dict[str, str] = metadata.get("annotations", {})
        self.is_deleted = "deletionTimestamp" in metadata
        self.has_finalizer = FINALIZER in metadata.get("finalizers", [])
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
            return bool(self.spec["loadBalancerClass"] == CLASS)
        if self.setting("type") == "external":
            return self.setting("nlb-target-type") in ("ip", "instance")
        return self.setting("type") == "nlb-ip"

    def setting(self, suffix: str) -> str | None:
        return self.annotations.get(ANNOTATION_PREFIX + suffix)
