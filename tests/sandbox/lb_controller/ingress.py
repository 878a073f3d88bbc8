"""Reconciles groups of Ingresses as the AWS Load Balancer Controller does.

It deploys each group's ALB, and writes the Ingresses' finalizers, status and Events.
"""

from typing import Any

from lightkube import ALL_NS, Client
from lightkube.generic_resource import create_global_resource
from lightkube.resources.core_v1 import Service
from lightkube.resources.networking_v1 import Ingress, IngressClass
from lightkube.types import PatchType

from sandbox import control_loop
from sandbox.control_loop import Name, Object, name_of
from sandbox.lb_controller import ingress_model
from sandbox.lb_controller.deploy import Deployer, Stack
from sandbox.lb_controller.events import Recorder
from sandbox.lb_controller.ingress_model import Member
from sandbox.lb_controller.model import Settings

CLASS = "kubernetes.io/ingress.class"
DEFAULT_CLASS = "ingressclass.kubernetes.io/is-default-class"
# The controller compares the CLASS annotation with its --ingress-class flag, and not with any
# IngressClass. The stand-in acts as two installations, one for each of these values. No
# IngressClass is named "legacy".
ANNOTATED_CLASSES = ("alb", "legacy")
GROUP = "alb.ingress.kubernetes.io/group.name"


class Reconciler:
    def __init__(self, kubernetes: Client, deployer: Deployer, settings: Settings) -> None:
        self._kubernetes = kubernetes
        self._deployer = deployer
        self._settings = settings
        self._prefix = settings.product.ingress_marks
        self._events = Recorder(kubernetes, "networking.k8s.io/v1", "Ingress")
        self._parameters = create_global_resource(
            *settings.product.class_parameters, "IngressClassParams", "ingressclassparams"
        )

    def run(self) -> None:
        """Watch only Ingresses. The real controller also watches their classes and backends."""
        control_loop.run(
            self._kubernetes,
            Ingress,
            watched=_watched,
            concerned=self._concerned,
            reconcile=self._reconcile,
        )

    def _concerned(self, _: str, ingress: Object) -> list[Name]:
        joined = [member.group for member in self._members([ingress])]
        return list(dict.fromkeys(joined + self._holding(ingress)))

    def _reconcile(self, namespace: str, name: str) -> None:
        group = (namespace, name)
        stack = Stack(ingress_model.stack_name(group), self._settings, self._prefix)
        everything = [it.to_dict() for it in self._kubernetes.list(Ingress, namespace=ALL_NS)]
        members = [member for member in self._members(everything) if member.group == group]
        staying = [member.ingress for member in members]
        leaving = [it for it in everything if group in self._holding(it) and it not in staying]
        with self._events.building(staying):
            for ingress in leaving:
                if "deletionTimestamp" in ingress["metadata"]:
                    ingress_model.check_deletion(ingress)
        if members:
            self._serve(members, stack)
        else:
            self._deployer.delete(stack)
        for ingress in leaving:
            self._edit_finalizers(ingress, "$deleteFromPrimitiveList/finalizers", group)

    def _serve(self, members: list[Member], stack: Stack) -> None:
        group, ingresses = members[0].group, [member.ingress for member in members]
        for ingress in ingresses:
            if group not in self._holding(ingress):
                self._edit_finalizers(ingress, "finalizers", group)
        services = [
            service.to_dict()
            for namespace in {name_of(ingress)[0] for ingress in ingresses}
            for service in self._kubernetes.list(Service, namespace=namespace)
        ]
        with self._events.building(ingresses):
            backends = {name_of(service): service for service in services}
            wanted = ingress_model.build(members, backends, self._settings)
        with self._events.deploying(ingresses):
            dns_names = self._deployer.deploy(stack, wanted, [])
        addresses = [{"hostname": dns_name.lower()} for dns_name in dns_names]
        status = {"status": {"loadBalancer": {"ingress": addresses}}}
        for ingress in ingresses:
            namespace, name = name_of(ingress)
            self._kubernetes.patch(
                Ingress.Status, name, status, namespace=namespace, patch_type=PatchType.MERGE
            )
            self._events.succeeded(ingress)

    def _members(self, ingresses: list[Object]) -> list[Member]:
        classes = self._classes()
        reads_annotations = self._settings.product.reads_membership_annotations
        members = []
        for ingress in ingresses:
            annotations = ingress["metadata"].get("annotations", {}) if reads_annotations else {}
            by_annotation = annotations.get(CLASS)
            name = ingress["spec"].get("ingressClassName")
            is_served = by_annotation in ANNOTATED_CLASSES if by_annotation else name in classes
            if is_served and "deletionTimestamp" not in ingress["metadata"]:
                parameters = {} if by_annotation else classes[name]
                members.append(Member(ingress, parameters, annotations.get(GROUP)))
        return members

    def _classes(self) -> dict[str | None, dict[str, Any]]:
        """Return the parameters of each IngressClass that this controller serves, by class name.

        The default class also appears under the key None. Kubernetes applies the default only when
        an Ingress is created, but the controller falls back to it on every reconcile.
        """
        found = self._kubernetes.list(self._parameters)
        parameters = {it["metadata"]["name"]: it["spec"] for it in found}
        classes: dict[str | None, dict[str, Any]] = {}
        for it in (it.to_dict() for it in self._kubernetes.list(IngressClass)):
            if it["spec"]["controller"] == self._settings.product.ingress_controller:
                name = it["metadata"]["name"]
                classes[name] = parameters.get(it["spec"].get("parameters", {}).get("name"), {})
                if it["metadata"].get("annotations", {}).get(DEFAULT_CLASS) == "true":
                    classes[None] = classes[name]
        return classes

    def _finalizer(self, group: Name) -> str:
        namespace, name = group
        return f"{self._prefix}/resources" if namespace else f"group.{self._prefix}/{name}"

    def _holding(self, ingress: Object) -> list[Name]:
        """Return the groups whose finalizers are on the Ingress."""
        finalizers = ingress["metadata"].get("finalizers", [])
        groups = [name_of(ingress), *(("", it.rpartition("/")[2]) for it in finalizers)]
        return [group for group in groups if self._finalizer(group) in finalizers]

    def _edit_finalizers(self, ingress: Object, field: str, group: Name) -> None:
        namespace, name = name_of(ingress)
        # Send the resource version when adding a finalizer. The patch then fails if the Ingress has
        # left the group in the meantime.
        version = ingress["metadata"]["resourceVersion"]
        lock = {"resourceVersion": version} if field == "finalizers" else {}
        patch = {"metadata": {field: [self._finalizer(group)], **lock}}
        self._kubernetes.patch(Ingress, name, patch, namespace=namespace)


def _watched(ingress: Object) -> object:
    metadata = ingress["metadata"]
    return ingress["spec"], metadata.get("annotations"), metadata.get("deletionTimestamp")
