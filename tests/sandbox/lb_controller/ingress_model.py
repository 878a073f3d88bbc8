"""Computes the desired ALB for one group of Ingresses, without any I/O.

An ALB has a listener for each port, and a rule for each path. TLS and default backends are not
implemented, so every listener uses HTTP. An action that does not forward responds with 404.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sandbox.control_loop import Name, Object, name_of
from sandbox.lb_controller import model
from sandbox.lb_controller.model import ModelError, Settings, Tags

PREFIX = "alb.ingress.kubernetes.io/"
TAGS = f"{PREFIX}tags"
NAME = "load-balancer-name"


@dataclass(frozen=True)
class Member:
    """An Ingress of one of the controller's classes."""

    ingress: Object
    parameters: dict[str, Any]
    """The spec of the class's IngressClassParams, which overrides the Ingress's annotations."""
    annotated_group: str | None

    @property
    def group(self) -> Name:
        """The group's namespace and name.

        A named group has an empty namespace. An ungrouped Ingress forms a group by itself, under
        its own namespace and name.
        """
        name = self.parameters.get("group", {}).get("name") or self.annotated_group
        return ("", name) if name else name_of(self.ingress)

    @property
    def scheme(self) -> str | None:
        return self.parameters.get("scheme") or self.setting("scheme")

    @property
    def ports(self) -> list[int]:
        default = '[{"HTTPS": 443}]' if self.setting("certificate-arn") else '[{"HTTP": 80}]'
        entries = json.loads(self.setting("listen-ports") or default)
        return [port for entry in entries for port in entry.values()]

    def setting(self, suffix: str) -> str | None:
        return _annotation(self.ingress, PREFIX + suffix)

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
    group = members[0].group
    scheme = _scheme(member.scheme for member in members)
    names = (it.parameters.get("loadBalancerName") or it.setting(NAME) for it in members)
    name = _agreed("load balancer name", names) or _name(group, settings.cluster, scheme)
    model.check_name(name)
    ports = sorted({port for member in members for port in member.ports})
    listeners = [
        _listener(port, [it for it in members if port in it.ports], services, settings)
        for port in ports
    ]
    tags = _merged_tags(members, settings)
    return model.Model(
        name,
        scheme,
        _name(group, settings.cluster),
        listeners,
        tags,
        "application",
        frontend=_frontend_nlb(members, name, ports, tags),
    )


def check_deletion(ingress: Object) -> None:
    key = f"{PREFIX}load-balancer-attributes"
    attributes = model.parse_tags(_annotation(ingress, key) or "", key)
    model.check_deletion(attributes, "ingress", name_of(ingress)[1])


def _agreed(what: str, values: Iterable[str | None]) -> str | None:
    """Return the value that the members specify, if any. Fail if they specify different ones."""
    named = {value for value in values if value}
    if len(named) > 1:
        raise ModelError(f"conflicting {what}: {sorted(named)}")
    return next(iter(named), None)


def _scheme(schemes: Iterable[str | None]) -> str:
    """Return the scheme that the members specify, or else `internal`.

    Unlike for a Service, the existing load balancer's scheme is not kept when none is specified.
    """
    scheme = _agreed("scheme", schemes) or model.INTERNAL
    if scheme not in (model.INTERNAL, model.INTERNET_FACING):
        raise ModelError(f"unknown scheme: {scheme}")
    return scheme


def _merged_tags(members: list[Member], settings: Settings) -> Tags:
    tags: Tags = {}
    for member in members:
        for key, value in member.tags(settings).items():
            if tags.setdefault(key, value) != value:
                raise ModelError(f"conflicting tag {key}: {tags[key]} | {value}")
    return tags | settings.default_tags


def _frontend_nlb(
    members: list[Member], alb_name: str, ports: list[int], tags: Tags
) -> model.Model | None:
    """Return the NLB in front of the ALB, if the group enables one.

    Its scheme is independent of the ALB's. If `frontend-nlb-tags` is set, it replaces all other
    tags, including the controller's default tags.
    """

    def setting(suffix: str) -> str | None:
        return _agreed(suffix, (member.setting(suffix) for member in members))

    if setting("enable-frontend-nlb") not in model.TRUE:
        return None
    if own_tags := setting("frontend-nlb-tags"):
        tags = model.parse_tags(own_tags, f"{PREFIX}frontend-nlb-tags")
    listeners = []
    for port in ports:
        name = _name(members[0].group, "frontend", port)
        group = model.TargetGroup(f"FrontendNlb-tg-TCP-{port}", name, "TCP", "alb", port, tags)
        resource = f"FrontendNlb-ls-TCP-{port}"
        listeners.append(model.Listener(port, "TCP", tags, [], group, resource=resource))
    scheme = _scheme([setting("frontend-nlb-scheme")])
    return model.Model(f"{alb_name:.28}-nlb", scheme, "", listeners, tags, resource="FrontendNlb")


def _listener(
    port: int, members: list[Member], services: dict[Name, Object], settings: Settings
) -> model.Listener:
    """Return the listener for `port`. It gets only the tags of `members`, which use that port."""
    ranges = (
        it.parameters.get("inboundCIDRs") or model.parse_list(it.setting("inbound-cidrs"))
        for it in members
    )
    sources = model.parse_list(_agreed("inbound-cidrs", (",".join(sorted(it)) for it in ranges)))
    rules = [rule for member in members for rule in _rules(member, services, settings)]
    tags = _merged_tags(members, settings)
    return model.Listener(port, "HTTP", tags, sources or model.EVERYONE, rules=rules)


def _rules(member: Member, services: dict[Name, Object], settings: Settings) -> list[model.Rule]:
    namespace, name = name_of(member.ingress)

    def target_group(target: dict[str, Any]) -> model.TargetGroup | str:
        if arn := target.get("targetGroupARN"):
            return str(arn)
        service, port = target["serviceName"], int(target["servicePort"])
        resource = f"{namespace}/{name}-{service}:{port}"
        return model.TargetGroup(
            resource,
            model.resource_name(namespace, service, member.group, resource),
            "HTTP",
            "ip",
            port,
            member.tags(settings, services.get((namespace, service))) | settings.default_tags,
        )

    return [
        model.Rule(
            [rule["host"]] if "host" in rule else [],
            _patterns(path),
            [target_group(it) for it in _targets(member, path["backend"]["service"])],
            member.tags(settings) | settings.default_tags,
        )
        for rule in member.ingress["spec"].get("rules", [])
        for path in rule["http"]["paths"]
    ]


def _patterns(path: dict[str, Any]) -> list[str]:
    if path["pathType"] != "Prefix":
        return [path["path"]]
    stem = path["path"].removesuffix("/")
    return [stem, f"{stem}/*"] if stem else ["/*"]


def _targets(member: Member, backend: dict[str, Any]) -> list[dict[str, Any]]:
    """Return where a backend forwards to, in the format of an action's target groups."""
    if backend["port"].get("name") != "use-annotation":
        return [{"serviceName": backend["name"], "servicePort": backend["port"]["number"]}]
    if (text := member.setting(f"actions.{backend['name']}")) is None:
        raise ModelError(f"missing actions.{backend['name']} configuration")
    action = json.loads(text)
    if "targetGroupARN" in action:
        return [action]
    return list(action.get("forwardConfig", {}).get("targetGroups", []))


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
