"""Patches moto to report health as AWS does, including the faults that tests inject.

Importing the module applies the patches.
"""

from typing import Any

from moto.core.responses import ActionResult
from moto.elb.exceptions import ELBClientError
from moto.elb.responses import ELBResponse
from moto.elbv2.models import ELBv2Backend, FakeHealthStatus, FakeLoadBalancer, FakeTargetGroup

from sandbox.aws import faults
from sandbox.aws.account import POD_ADDRESS
from sandbox.aws.mending import Method, mend

IN_SERVICE = {"State": "InService", "ReasonCode": "N/A", "Description": "N/A"}
OUT_OF_SERVICE = {
    "State": "OutOfService",
    "ReasonCode": "Instance",
    "Description": "Instance has failed at least the UnhealthyThreshold number of health checks "
    "consecutively.",
}
# Each tuple holds a target's state, reason and description.
UNHEALTHY = ("unhealthy", "Target.FailedHealthChecks", "Health checks failed")
NOT_IN_USE = (
    "unused",
    "Target.NotInUse",
    "Target group is not configured to receive traffic from the load balancer",
)


@mend(ELBResponse, "describe_instance_health")
def _out_of_service_on_any_fault(self: ELBResponse, _: Method) -> ActionResult:
    name, asked = self._get_param("LoadBalancerName"), self._get_param("Instances", [])
    instances = self.elb_backend.describe_instance_health(name, asked)
    fault = faults.of(self.elb_backend.get_load_balancer(name).tags)
    for instance in instances:
        if instance["State"] == "Unknown":
            message = f"Could not find EC2 instance {instance['InstanceId']}."
            raise ELBClientError("InvalidInstance", message)
        is_up = instance["State"] == "InService" and not fault.unhealthy_ports
        instance.update(IN_SERVICE if is_up else OUT_OF_SERVICE)
    return ActionResult({"InstanceStates": instances})


@mend(ELBv2Backend, "describe_load_balancers")
def _in_its_state(self: ELBv2Backend, original: Method, *wanted: Any) -> Any:
    balancers: list[FakeLoadBalancer] = original(self, *wanted)
    for balancer in balancers:
        balancer.state = _fault(self, balancer).state or "active"
    return balancers


@mend(ELBv2Backend, "describe_target_health")
def _by_its_listeners(self: ELBv2Backend, original: Method, arn: str, asked: list[Any]) -> Any:
    targets: list[FakeHealthStatus] = original(self, arn, asked)
    group = self.target_groups[arn]
    if group.target_type == "ip" and not targets:
        targets = [FakeHealthStatus(POD_ADDRESS, group.port, group.health_check_port, "healthy")]
    trouble = _trouble(self, group)
    for target in targets:
        if target.health_check_port == "traffic-port":
            target.health_check_port = str(target.port)
        if trouble and target.status == "healthy":
            target.status, target.reason, target.description = trouble
    return targets


def _trouble(backend: ELBv2Backend, group: FakeTargetGroup) -> tuple[str, str, str] | None:
    """Return the state to report for the group's targets, or None if they are healthy."""
    ports_are_unhealthy = [
        int(listener.port) in _fault(backend, balancer).unhealthy_ports
        for balancer in backend.load_balancers.values()
        for listener in balancer.listeners.values()
        for action in listener.default_actions
        if group.arn in backend._get_target_group_arns_from(action.data)
    ]
    if not ports_are_unhealthy:
        return NOT_IN_USE
    return UNHEALTHY if any(ports_are_unhealthy) else None


def _fault(backend: ELBv2Backend, balancer: FakeLoadBalancer) -> faults.Fault:
    return faults.of(backend.tagging_service.get_tag_dict_for_resource(balancer.arn))
