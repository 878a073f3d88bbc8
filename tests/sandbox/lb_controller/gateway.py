"""Reconciles Gateways as the AWS Load Balancer Controller does.

Routes are not implemented, so an ALB always responds with 404, and an NLB has no listeners.
"""

from threading import Lock
from typing import Any

from lightkube import ALL_NS, Client
from lightkube.generic_resource import create_global_resource, create_namespaced_resource
from lightkube.types import PatchType

from sandbox import control_loop
from sandbox.control_loop import Name, Object, name_of
from sandbox.lb_controller import model
from sandbox.lb_controller.deploy import Deployer, Stack
from sandbox.lb_controller.events import Recorder

API = ("gateway.networking.k8s.io", "v1")
Gateway = create_namespaced_resource(*API, "Gateway", "gateways")
GatewayClass = create_global_resource(*API, "GatewayClass", "gatewayclasses")
Configuration = create_namespaced_resource(
    "gateway.k8s.aws", "v1beta1", "LoadBalancerConfiguration", "loadbalancerconfigurations"
)
# For each controller name, the prefix of its ownership tags and the type of its load balancers. The
# controller name is also used as the finalizer.
CONTROLLERS = {
    "gateway.k8s.aws/alb": ("gateway.k8s.aws.alb", "application"),
    "gateway.k8s.aws/nlb": ("gateway.k8s.aws.nlb", "network"),
}


class Reconciler:
    def __init__(self, kubernetes: Client, deployer: Deployer, settings: model.Settings) -> None:
        self._kubernetes = kubernetes
        self._deployer = deployer
        self._settings = settings
        self._events = Recorder(kubernetes, "/".join(API), "Gateway")
        self._turn = Lock()

    def run(self) -> None:
        control_loop.run(
            self._kubernetes,
            Gateway,
            watched=lambda it: (it["spec"], it["metadata"].get("deletionTimestamp")),
            concerned=lambda _, gateway: [name_of(gateway)],
            reconcile=self._reconcile,
        )

    def follow_configurations(self) -> None:
        control_loop.run(
            self._kubernetes,
            Configuration,
            watched=lambda it: (it["spec"], it["metadata"].get("annotations")),
            concerned=lambda _, configuration: self._gateways(name_of(configuration)),
            reconcile=self._reconcile,
        )

    def _gateways(self, configuration: Name) -> list[Name]:
        gateways = self._kubernetes.list(Gateway, namespace=ALL_NS)
        return [name_of(it) for it in gateways if configuration in self._references(it)]

    def _reconcile(self, namespace: str, name: str) -> None:
        with self._turn:
            found = self._kubernetes.list(
                Gateway, namespace=namespace, fields={"metadata.name": name}
            )
            if (gateway := next(iter(found), None)) is None:
                return
            for controller, (prefix, kind) in CONTROLLERS.items():
                stack = Stack(f"{namespace}/{name}", self._settings, prefix)
                finalizers = gateway["metadata"].get("finalizers", [])
                if "deletionTimestamp" in gateway["metadata"]:
                    if controller in finalizers:
                        self._delete(gateway, stack)
                        self._set_finalizers(gateway, [f for f in finalizers if f != controller])
                elif self._class_of(gateway).get("controllerName") == controller:
                    if controller not in finalizers:
                        self._set_finalizers(gateway, [*finalizers, controller])
                    self._serve(gateway, stack, kind)

    def _delete(self, gateway: Object, stack: Stack) -> None:
        with self._events.building([gateway]):
            attributes = self._configuration(gateway).get("loadBalancerAttributes", [])
            attributes = {it["key"]: it["value"] for it in attributes}
            model.check_deletion(attributes, "gateway", stack.name)
        self._deployer.delete(stack)

    def _set_finalizers(self, gateway: Object, finalizers: list[str]) -> None:
        namespace, name = name_of(gateway)
        version = gateway["metadata"]["resourceVersion"]
        patch = {"metadata": {"finalizers": finalizers, "resourceVersion": version}}
        self._kubernetes.patch(
            Gateway, name, patch, namespace=namespace, patch_type=PatchType.MERGE
        )

    def _serve(self, gateway: Object, stack: Stack, kind: str) -> None:
        namespace, name = name_of(gateway)
        configuration = self._configuration(gateway)
        with self._events.building([gateway]):
            for key in configuration["tags"].keys() & self._settings.external_keys:
                raise model.ModelError(f"external managed tag key {key} cannot be specified")
        scheme = configuration.get("scheme", model.INTERNAL)
        ports = [it["port"] for it in gateway["spec"]["listeners"] if kind == "application"]
        tags = configuration["tags"] | self._settings.default_tags
        sources = configuration.get("sourceRanges") or model.EVERYONE
        wanted = model.Model(
            configuration.get("loadBalancerName")
            or model.resource_name(namespace, name, stack.marks, scheme),
            scheme,
            model.resource_name(namespace, name, stack.marks),
            [model.Listener(port, "HTTP", tags, sources) for port in ports],
            tags,
            kind,
        )
        with self._events.deploying([gateway]):
            (dns_name,) = self._deployer.deploy(stack, wanted, [])
        status = {"status": {"addresses": [{"type": "Hostname", "value": dns_name.lower()}]}}
        self._kubernetes.patch(
            Gateway.Status, name, status, namespace=namespace, patch_type=PatchType.MERGE
        )
        self._events.succeeded(gateway)

    def _configuration(self, gateway: Object) -> dict[str, Any]:
        """Merge the LoadBalancerConfigurations of the Gateway and of its class.

        The class's values win, unless the class sets `mergingMode: prefer-gateway`.
        """
        own, of_class = map(self._spec_of, self._references(gateway))
        prefers_own = of_class.get("mergingMode") == "prefer-gateway"
        weak, strong = (of_class, own) if prefers_own else (own, of_class)
        return {**weak, **strong, "tags": weak.get("tags", {}) | strong.get("tags", {})}

    def _spec_of(self, configuration: Name | None) -> dict[str, Any]:
        if configuration is None:
            return {}
        namespace, name = configuration
        return dict(self._kubernetes.get(Configuration, name, namespace=namespace)["spec"])

    def _references(self, gateway: Object) -> tuple[Name | None, Name | None]:
        """Return the names of the Gateway's LoadBalancerConfiguration and of its class's."""
        own = gateway["spec"].get("infrastructure", {}).get("parametersRef")
        of_class = self._class_of(gateway).get("parametersRef")
        return (
            (name_of(gateway)[0], own["name"]) if own else None,
            (of_class["namespace"], of_class["name"]) if of_class else None,
        )

    def _class_of(self, gateway: Object) -> dict[str, Any]:
        name = gateway["spec"]["gatewayClassName"]
        found = self._kubernetes.list(GatewayClass, fields={"metadata.name": name})
        return next((dict(it["spec"]) for it in found), {})
