"""What the Ingresses of one group ask the controller to build. Touches nothing.

Every ALB has one listener, for HTTP, and a rule for each path. Hosts and TLS are left out, and
the only action that an annotation can name is a forward to a `targetGroupARN`.
"""

import json
from dataclasses import dataclass
from typing import Any

from sandbox.control_loop import Name, Object, name_of
from sandbox.lb_controller import model
from sandbox.lb_controller.model import ModelError, Settings, Tags

TAGS = "alb.ingress.kubernetes.io/tags"
ACTIONS = "alb.ingress.kubernetes.io/actions."
SCHEME = "alb.ingress.kubernetes.io/scheme"


@dataclass(frozen=True)
class Member:
    """An Ingress of one of the controller's classes."""

    ingress: Object
    parameters: dict[str, Any]
    """The spec of its class's IngressClassParams, which beats its annotations."""
    annotated_group: str | None

    @property
    def group(self) -> Name:
        """A named group has no namespace. Any other Ingress is a group of one."""
        name = self.parameters.get("group", {}).get("name") or self.annotated_group
        return ("", name) if name else name_of(self.ingress)

    @property
    def scheme(self) -> str | None:
        return self.parameters.get("scheme") or _annotation(self.ingress, SCHEME)

    def tags(self, settings: Settings, backend: Object | None = None) -> Tags:
        tags = _annotated_tags(self.ingress) | (_annotated_tags(backend) if backend else {})
        tags |= {tag["key"]: tag["value"] for tag in self.parameters.get("tags", [])}
        for key in tags.keys() & settings.external_keys:
            raise ModelError(
                f"failed build tags for Ingress {'/'.join(name_of(self.ingress))}: "
                f"external managed tag key {key} cannot be specified"
            )
        return tags


def stack_name(group: Name) -> str:
    return "/".join(filter(None, group))


def build(members: list[Member], services: dict[Name, Object], settings: Settings) -> model.Model:
    scheme = _scheme(members)
    tags: Tags = {}
    for member in members:
        for key, value in member.tags(settings).items():
            if tags.setdefault(key, value) != value:
                raise ModelError(f"conflicting tag {key}: {tags[key]} | {value}")
    rules = [rule for member in members for rule in _rules(member, services, settings)]
    return model.Model(
        _name(members[0].group, settings.cluster, scheme),
        scheme,
        _name(members[0].group, settings.cluster),
        [model.Listener(80, "HTTP", rules=rules)],
        tags | settings.default_tags,
        "application",
    )


def _scheme(members: list[Member]) -> str:
    """Unlike a Service's, it does not stay as it is when nothing names it."""
    schemes = {member.scheme for member in members if member.scheme}
    for scheme in schemes - {model.INTERNAL, model.INTERNET_FACING}:
        raise ModelError(f"unknown scheme: {scheme}")
    if len(schemes) > 1:
        raise ModelError(f"conflicting scheme: {sorted(schemes)}")
    return schemes.pop() if schemes else model.INTERNAL


def _rules(member: Member, services: dict[Name, Object], settings: Settings) -> list[model.Rule]:
    namespace, name = name_of(member.ingress)
    hosts = member.ingress["spec"].get("rules", [])
    rules = []
    for path in (path for host in hosts for path in host["http"]["paths"]):
        backend = path["backend"]["service"]
        tags = member.tags(settings) | settings.default_tags
        if backend["port"].get("name") == "use-annotation":
            if (action := _annotation(member.ingress, ACTIONS + backend["name"])) is None:
                raise ModelError(f"missing actions.{backend['name']} configuration")
            rules.append(model.Rule(path["path"], json.loads(action)["targetGroupARN"], tags))
            continue
        port = backend["port"]["number"]
        resource = f"{namespace}/{name}-{backend['name']}:{port}"
        group = model.TargetGroup(
            resource,
            model.resource_name(namespace, backend["name"], member.group, resource),
            "HTTP",
            "ip",
            port,
            member.tags(settings, services.get((namespace, backend["name"])))
            | settings.default_tags,
        )
        rules.append(model.Rule(path["path"], group, tags))
    return rules


def _name(group: Name, *identity: object) -> str:
    namespace, name = group
    if namespace:
        return model.resource_name(namespace, name, group, *identity)
    return f"k8s-{''.join(filter(str.isalnum, name)):.17}-{model.digest(group, *identity)}"


def _annotated_tags(resource: Object) -> Tags:
    return model.parse_tags(_annotation(resource, TAGS) or "", TAGS)


def _annotation(resource: Object, key: str) -> str | None:
    annotations: dict[str, str] = resource["metadata"].get("annotations", {})
    return annotations.get(key)
