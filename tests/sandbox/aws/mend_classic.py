"""Patches moto's Classic load balancers to behave like those of AWS.

Importing the module applies the patches.
"""

import secrets
from typing import Any

from moto.elb.exceptions import LoadBalancerNotFoundError
from moto.elb.models import ELBBackend, FakeBackend, FakeHealthCheck, LoadBalancer
from moto.elb.responses import ELBResponse

from sandbox.aws.mending import Method, TagList, check_batch, invalid, mend, with_tags


@mend(ELBBackend, "create_load_balancer")
def _with_dns_name_and_health_check(self: ELBBackend, original: Method, **request: Any) -> Any:
    balancer: LoadBalancer = original(self, **request)
    prefix = "internal-" if balancer.scheme == "internal" else ""
    digits = 10**8 + secrets.randbelow(10**9)
    balancer.dns_name = f"{prefix}{balancer.name}-{digits}.{self.region_name}.elb.amazonaws.com"
    # The cloud provider panics if a load balancer has no health check.
    target = f"TCP:{balancer.listeners[0].instance_port}"
    balancer.health_check = FakeHealthCheck("5", "10", "2", "30", target)
    return balancer


@mend(ELBResponse, "create_load_balancer")
def _bad_tags_create_nothing(self: ELBResponse, original: Method) -> Any:
    with_tags({}, self._get_param("Tags", []))
    return original(self)


@mend(ELBBackend, "describe_load_balancers")
def _naming_the_unknown_one(self: ELBBackend, original: Method, names: list[str]) -> Any:
    if not names:
        return original(self, names)
    check_batch(names)
    for name in names:
        if name not in self.load_balancers:
            raise LoadBalancerNotFoundError(name)
    return [self.load_balancers[name] for name in dict.fromkeys(names)]


@mend(ELBBackend, "create_load_balancer_listeners")
def _with_backends(self: ELBBackend, original: Method, name: str, ports: list[Any]) -> Any:
    # moto drops the PROXY protocol policy of a port that has no backend.
    balancer: LoadBalancer = self.describe_load_balancers([name])[0]
    known = {backend.instance_port for backend in balancer.backends}
    added = {port["InstancePort"] for port in ports} - known
    balancer.backends.extend(map(FakeBackend, added))
    return original(self, name, ports)


@mend(ELBBackend, "delete_load_balancer_listeners")
def _each_port(self: ELBBackend, original: Method, name: str, ports: list[int]) -> None:
    # If it is given several ports at once, moto fails to delete their listeners and duplicates the
    # other listeners.
    for port in ports:
        original(self, name, [port])


@mend(ELBResponse, "_add_tags")
def _up_to_the_limit(_: ELBResponse, __: Method, balancer: LoadBalancer, tags: TagList) -> None:
    balancer.tags = with_tags(balancer.tags, tags)


@mend(ELBResponse, "add_tags")
def _adding_to_one(self: ELBResponse, original: Method) -> Any:
    _check_tag_write(self)
    return original(self)


@mend(ELBResponse, "remove_tags")
def _removing_from_one(self: ELBResponse, original: Method) -> Any:
    _check_tag_write(self)
    return original(self)


@mend(ELBResponse, "describe_tags")
def _in_batches(self: ELBResponse, original: Method) -> Any:
    check_batch(self._get_param("LoadBalancerNames", []))
    return original(self)


def _check_tag_write(request: ELBResponse) -> None:
    if len(request._get_param("LoadBalancerNames", [])) != 1:
        raise invalid("exactly one load balancer can be tagged at a time")
    if not request._get_param("Tags", []):
        raise invalid("at least one tag must be specified")
