"""Defines the model (a load balancer's desired state), and builds it for a Service. No I/O."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from sandbox.lb_controller.product import Product
from sandbox.lb_controller.service import ANNOTATION_PREFIX, Service

INTERNAL = "internal"
INTERNET_FACING = "internet-facing"
MAX_NAME_LENGTH = 32
EVERYONE = ["0.0.0.0/0"]
SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
# The spellings that Go parses as a boolean. The in-tree cloud provider, unlike this controller,
# accepts any text.
TRUE = ("1", "t", "T", "true", "TRUE", "True")
FALSE = ("0", "f", "F", "false", "FALSE", "False")

Tags = dict[str, str]


class ModelError(Exception):
    """An object asks for something that cannot be built. The messages are the real controller's."""


@dataclass(frozen=True)
class Settings:
    product: Product
    cluster: str
    vpc_id: str
    default_tags: Tags
    external_keys: list[str]


@dataclass(frozen=True)
class TargetGroup:
    resource: str
    """The ID in the target group's `/resource` ownership tag."""
    name: str
    protocol: str
    target_type: str
    port: int
    tags: Tags


@dataclass(frozen=True)
class Rule:
    hosts: list[str]
    paths: list[str]
    groups: list[TargetGroup | str]
    """The target groups to forward to. A rule without any gives a fixed response.

    A string is the ARN of a group that the controller did not create, and never tags.
    """
    tags: Tags


@dataclass(frozen=True)
class Listener:
    port: int
    protocol: str
    tags: Tags
    sources: list[str]
    """The CIDRs that the security group admits to its port."""
    group: TargetGroup | None = None
    """The target group for traffic that matches no rule. Without one, the response is 404."""
    rules: list[Rule] = field(default_factory=list)
    resource: str | None = None
    """The ID in the listener's `/resource` ownership tag. Defaults to the port."""


@dataclass(frozen=True)
class Model:
    name: str
    scheme: str
    security_group_name: str
    listeners: list[Listener]
    tags: Tags
    type: str = "network"
    resource: str = "LoadBalancer"
    frontend: "Model | None" = None
    """An NLB in front of this ALB, which shares its security groups."""

    @property
    def balancers(self) -> list["Model"]:
        return [self, self.frontend] if self.frontend else [self]

    @property
    def target_groups(self) -> dict[str, TargetGroup]:
        listeners = [listener for balancer in self.balancers for listener in balancer.listeners]
        groups: list[TargetGroup | str | None] = [listener.group for listener in listeners]
        groups += [group for it in listeners for rule in it.rules for group in rule.groups]
        return {group.resource: group for group in groups if isinstance(group, TargetGroup)}


def build(service: Service, settings: Settings, existing_scheme: str | None) -> Model:
    scheme = _declared_scheme(service) or existing_scheme or INTERNAL
    name = service.setting("name") or _name(service, settings.cluster, service.uid, scheme)
    check_name(name)
    tags = parse_tags(service.setting("additional-resource-tags") or "")
    for key in tags.keys() & settings.external_keys:
        raise ModelError(f"external managed tag key {key} cannot be specified on Service")
    tags |= settings.default_tags
    return Model(
        name,
        scheme,
        _name(service, settings.cluster, service.name, service.namespace, service.uid),
        [_listener(service, settings, port, tags) for port in service.spec["ports"]],
        tags,
    )


def check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise ModelError(f"load balancer name cannot be longer than {MAX_NAME_LENGTH} characters")


def check_deletion(attributes: Tags, kind: str, name: str) -> None:
    """Fail if the attributes enable deletion protection, as the real controller does."""
    if attributes.get("deletion_protection.enabled") in TRUE:
        raise ModelError(f"deletion_protection is enabled, cannot delete the {kind}: {name}")


def parse_list(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def parse_tags(text: str, annotation: str = f"{ANNOTATION_PREFIX}additional-resource-tags") -> Tags:
    """Read `key=value,key=value`, in which a backslash escapes the character after it.

    Keys and values are trimmed. An empty item is an error, and a comma at the very end is a part
    of the last value.
    """
    items = [""]
    for token in re.finditer(r"\\(.)|.", text, re.DOTALL):
        if token[0] == "," and text[token.end() :].strip():
            items.append("")
        else:
            items[-1] += token[1] or token[0]
    tags = {}
    for item in items if text else []:
        key, equals, value = item.partition("=")
        if not (key.strip() and equals):
            raise ModelError(f"failed to parse stringMap annotation, {annotation}: {text}")
        tags[key.strip()] = value.strip()
    return tags


def digest(*parts: object) -> str:
    return sha256("".join(map(str, parts)).encode()).hexdigest()[:10]


def resource_name(namespace: str, name: str, *identity: object) -> str:
    return f"k8s-{namespace.replace('-', ''):.8}-{name.replace('-', ''):.8}-{digest(*identity)}"


def _declared_scheme(service: Service) -> str | None:
    if (scheme := service.setting("scheme")) is not None:
        if scheme not in (INTERNAL, INTERNET_FACING):
            raise ModelError(f"unknown scheme: {scheme}")
        return scheme
    if (internal := service.setting("internal")) is None:
        return None
    if internal not in TRUE + FALSE:
        raise ModelError(
            f"failed to parse bool annotation, {ANNOTATION_PREFIX}internal: {internal}: "
            f'strconv.ParseBool: parsing "{internal}": invalid syntax'
        )
    return INTERNAL if internal in TRUE else INTERNET_FACING


def _listener(service: Service, settings: Settings, port: dict[str, Any], tags: Tags) -> Listener:
    target_type = service.setting("nlb-target-type") or settings.product.default_target_type
    if service.setting("type") == "nlb-ip" or target_type == "ip":
        # A named port may differ from pod to pod, so the group gets a placeholder.
        target = ("ip", port["targetPort"] if isinstance(port["targetPort"], int) else 1)
    elif "nodePort" in port:
        target = ("instance", port["nodePort"])
    else:
        raise ModelError("unable to support instance target type with an unallocated NodePort")
    name = _name(service, settings.cluster, service.uid, port["port"], port["protocol"], *target)
    group = TargetGroup(f"{service.stack}:{port['port']}", name, port["protocol"], *target, tags)
    sources = service.spec.get("loadBalancerSourceRanges")
    sources = sources or parse_list(service.annotations.get(SOURCE_RANGES)) or EVERYONE
    return Listener(port["port"], port["protocol"], tags, sources, group)


def _name(service: Service, *identity: object) -> str:
    return resource_name(service.namespace, service.name, *identity)
