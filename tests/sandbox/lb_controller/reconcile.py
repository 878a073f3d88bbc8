"""Reconciles Services as the AWS Load Balancer Controller does.

It deploys each Service's NLB, and writes the Service's finalizer, status and Events.
"""

from lightkube import Client
from lightkube.resources import core_v1
from lightkube.types import PatchType

from sandbox import control_loop
from sandbox.control_loop import Name, Object
from sandbox.lb_controller import model
from sandbox.lb_controller.deploy import Deployer, Stack
from sandbox.lb_controller.events import Recorder
from sandbox.lb_controller.service import Service


class Reconciler:
    def __init__(self, kubernetes: Client, deployer: Deployer, settings: model.Settings) -> None:
        self._kubernetes = kubernetes
        self._deployer = deployer
        self._settings = settings
        self._finalizers = [settings.product.finalizer]
        self._events = Recorder(kubernetes, "v1", "Service")

    def run(self) -> None:
        """Reconcile a Service when its spec or annotations change, or when it is being deleted.

        Changes in AWS or in the Service's status trigger nothing, and there is no periodic resync.
        """
        control_loop.run(
            self._kubernetes,
            core_v1.Service,
            watched=self._watched,
            concerned=self._concerned,
            reconcile=self._reconcile,
        )

    def _watched(self, resource: Object) -> object:
        service = Service(resource, self._settings.product)
        return service.annotations, service.spec, service.is_deleted

    def _concerned(self, change: str, resource: Object) -> list[Name]:
        service = Service(resource, self._settings.product)
        is_due = change != "DELETED" and (service.selects_controller or service.has_finalizer)
        return [(service.namespace, service.name)] if is_due else []

    def _reconcile(self, namespace: str, name: str) -> None:
        for resource in self._kubernetes.list(
            core_v1.Service, namespace=namespace, fields={"metadata.name": name}
        ):
            service = Service(resource.to_dict(), self._settings.product)
            stack = Stack(service.stack, self._settings, self._settings.product.service_marks)
            if service.selects_controller:
                self._serve(service, stack)
            elif service.has_finalizer:
                self._let_go(service, stack)

    def _serve(self, service: Service, stack: Stack) -> None:
        with self._events.building([service.resource]):
            wanted = model.build(service, self._settings, self._deployer.existing_scheme(stack))
        if not service.has_finalizer:
            self._patch_metadata(service, {"finalizers": self._finalizers})
        with self._events.deploying([service.resource]):
            (dns_name,) = self._deployer.deploy(stack, wanted, self._instances())
        ports = [{"port": it.port, "protocol": it.protocol} for it in wanted.listeners]
        # The API server rejects this status unless the Service's type is LoadBalancer. The
        # reconcile then fails and is retried.
        self._set_ingress(service, [{"hostname": dns_name.lower(), "ports": ports}])
        self._events.succeeded(service.resource)

    def _let_go(self, service: Service, stack: Stack) -> None:
        """Delete the Service's load balancer, clear its status and remove the finalizer."""
        with self._events.building([service.resource]):
            attributes = model.parse_tags(service.setting("attributes") or "")
            model.check_deletion(attributes, "service", service.name)
        with self._events.deploying([service.resource]):
            self._deployer.delete(stack)
        self._set_ingress(service, None)
        self._patch_metadata(service, {"$deleteFromPrimitiveList/finalizers": self._finalizers})

    def _instances(self) -> list[str]:
        specs = (node.spec for node in self._kubernetes.list(core_v1.Node))
        providers = (spec.providerID for spec in specs if spec and spec.providerID)
        return [name.rpartition("/")[2] for name in providers if name.startswith("aws://")]

    def _patch_metadata(self, service: Service, metadata: dict[str, object]) -> None:
        patch = {"metadata": metadata}
        self._kubernetes.patch(core_v1.Service, service.name, patch, namespace=service.namespace)

    def _set_ingress(self, service: Service, ingress: object) -> None:
        self._kubernetes.patch(
            core_v1.Service.Status,
            service.name,
            {"status": {"loadBalancer": {"ingress": ingress}}},
            namespace=service.namespace,
            patch_type=PatchType.MERGE,
        )
