"""Patches moto's NLBs and ALBs to behave like those of AWS.

Importing the module applies the patches.
"""

from itertools import chain
from typing import Any
from zlib import crc32

from moto.elbv2.exceptions import DuplicateLoadBalancerName, LoadBalancerNotFoundError
from moto.elbv2.models import ELBv2Backend, FakeListener, FakeLoadBalancer, FakeTargetGroup

from sandbox.aws.mending import Method, TagList, check_batch, invalid, mend, with_tags


@mend(ELBv2Backend, "create_load_balancer")
def _with_scheme_arn_and_dns_name(self: ELBv2Backend, original: Method, **request: Any) -> Any:
    if any(other.name == request["name"] for other in self.load_balancers.values()):
        raise DuplicateLoadBalancerName
    tags = with_tags({}, request.pop("tags", None))
    request["scheme"] = request.get("scheme") or "internet-facing"
    balancer: FakeLoadBalancer = original(self, **request)
    if balancer.type == "network":
        del self.load_balancers[balancer.arn]
        balancer.arn = balancer.arn.replace(":loadbalancer/app/", ":loadbalancer/net/")
        self.load_balancers[balancer.arn] = balancer
        suffix = balancer.arn.rpartition("/")[2]
        balancer.dns_name = f"{balancer.name}-{suffix}.elb.{self.region_name}.amazonaws.com"
    else:
        prefix = "internal-" if balancer.scheme == "internal" else ""
        label = f"{prefix}{balancer.name}-{crc32(balancer.arn.encode())}"
        balancer.dns_name = f"{label}.{self.region_name}.elb.amazonaws.com"
    _store(self, balancer.arn, tags)
    return balancer


@mend(ELBv2Backend, "describe_load_balancers")
def _failing_on_any_unknown(
    self: ELBv2Backend, original: Method, arns: list[str] | None, names: list[str] | None
) -> Any:
    wanted = arns or names
    if not wanted:
        return original(self, arns, names)
    check_batch(wanted)
    known = self.load_balancers if arns else {b.name: b for b in self.load_balancers.values()}
    if not known.keys() >= set(wanted):
        raise LoadBalancerNotFoundError
    found = [known[key] for key in dict.fromkeys(wanted)]
    for balancer in found:
        balancer.activate()
    return found


@mend(ELBv2Backend, "delete_load_balancer")
def _releasing_its_target_groups(self: ELBv2Backend, original: Method, arn: str) -> None:
    original(self, arn)
    _relink_target_groups(self)


@mend(ELBv2Backend, "delete_listener")
def _releasing_its_target_group(self: ELBv2Backend, original: Method, arn: str) -> Any:
    listener = original(self, arn)
    _relink_target_groups(self)
    return listener


@mend(ELBv2Backend, "modify_listener")
def _following_its_target_group(
    self: ELBv2Backend, original: Method, arn: str, port: int, protocol: str | None, *others: Any
) -> Any:
    # moto rejects these protocols in ModifyListener, although it accepts them in CreateListener.
    is_refused = protocol in ("TCP_UDP", "TLS", "UDP")
    listener = original(self, arn, port, None if is_refused else protocol, *others)
    listener.protocol = protocol or listener.protocol
    _relink_target_groups(self)
    return listener


@mend(ELBv2Backend, "create_rule")
def _linking_its_target_groups_once(self: ELBv2Backend, original: Method, **request: Any) -> Any:
    tags = with_tags({}, request.pop("tags", None))
    rule = original(self, **request, tags=[])
    _store(self, rule.arn, tags)
    _relink_target_groups(self)
    return rule


@mend(ELBv2Backend, "delete_rule")
def _releasing_what_it_forwards_to(self: ELBv2Backend, original: Method, arn: str) -> None:
    original(self, arn)
    _relink_target_groups(self)


@mend(ELBv2Backend, "create_target_group")
def _idempotent(self: ELBv2Backend, original: Method, name: str, **request: Any) -> Any:
    # Target groups remain after their load balancer is deleted, and the cloud provider then creates
    # them again. AWS returns the existing group if the settings match.
    settings = (name, request.get("protocol"), request.get("port"), request.get("vpc_id"))
    for group in self.target_groups.values():
        if (group.name, group.protocol, group.port, group.vpc_id) == settings:
            return group
    tags = with_tags({}, request.pop("tags", None))
    group = original(self, name, **request)
    _store(self, group.arn, tags)
    return group


@mend(ELBv2Backend, "describe_target_groups")
def _none_is_no_error(self: ELBv2Backend, original: Method, arn: str | None, *others: Any) -> Any:
    groups = self.target_groups.values()
    if arn in self.load_balancers and not any(arn in g.load_balancer_arns for g in groups):
        return []
    return original(self, arn, *others)


@mend(FakeTargetGroup, "deregister")
def _absent_is_no_error(self: FakeTargetGroup, original: Method, targets: list[Any]) -> None:
    original(self, [target for target in targets if target["Id"] in self.targets])


@mend(ELBv2Backend, "add_tags")
def _up_to_the_limit(self: ELBv2Backend, _: Method, arns: list[str], tags: TagList) -> None:
    if not tags:
        raise invalid("at least one tag must be specified")
    after = {arn: with_tags(before, tags) for arn, before in self.describe_tags(arns).items()}
    for arn, resource_tags in after.items():
        _store(self, arn, resource_tags)


@mend(ELBv2Backend, "remove_tags")
def _at_least_one(self: ELBv2Backend, original: Method, arns: list[str], keys: list[str]) -> None:
    if not keys:
        raise invalid("at least one tag key must be specified")
    original(self, arns, keys)


@mend(ELBv2Backend, "describe_tags")
def _in_batches_of_known_resources(self: ELBv2Backend, original: Method, arns: list[str]) -> Any:
    check_batch(arns)
    for arn in arns:
        self._get_resource_by_arn(arn)
    return original(self, arns)


@mend(ELBv2Backend, "_get_resource_by_arn")
def _default_rules_too(self: ELBv2Backend, original: Method, arn: str) -> Any:
    # moto lists a listener's default rule, but does not find it when asked for its tags.
    if ":listener-rule/" in arn:
        listener_arn = arn.replace(":listener-rule/", ":listener/").rpartition("/")[0]
        listener: FakeListener = original(self, listener_arn)
        for rule in listener.rules.values():
            if rule.arn == arn:
                return rule
    return original(self, arn)


def _store(backend: ELBv2Backend, arn: str, tags: dict[str, str]) -> None:
    backend.tagging_service.tag_resource(arn, [{"Key": k, "Value": v} for k, v in tags.items()])


def _relink_target_groups(backend: ELBv2Backend) -> None:
    """Attach each target group to just the load balancers that forward to it, by any rule."""
    users: dict[str, set[str]] = {}
    for balancer in backend.load_balancers.values():
        for listener in balancer.listeners.values():
            rules = (rule for rule in listener.rules.values() if not rule.is_default)
            for action in chain(listener.default_actions, *(rule.actions for rule in rules)):
                for group_arn in backend._get_target_group_arns_from(action.data):
                    users.setdefault(group_arn, set()).add(balancer.arn)
    for group in backend.target_groups.values():
        group.load_balancer_arns = sorted(users.get(group.arn, ()))
