"""Makes AWS match a Service's model, in the order that the real controller does."""

from dataclasses import dataclass
from typing import Any

from sandbox.aws import account
from sandbox.lb_controller.model import INTERNAL, Model, Port, Settings, Tags, digest
from sandbox.lb_controller.tagging import Tagger, as_list


@dataclass(frozen=True)
class Stack:
    """One Service's resources, which the controller knows by their marks alone."""

    name: str
    settings: Settings

    @property
    def marks(self) -> Tags:
        product = self.settings.product
        return {product.cluster_mark: self.settings.cluster, product.stack_mark: self.name}

    def tags(self, model: Model, resource: str) -> Tags:
        return model.tags | self.marks | {self.settings.product.resource_mark: resource}


class Deployer:
    def __init__(self, endpoint: str, settings: Settings) -> None:
        self._settings = settings
        self._elb = account.client("elbv2", endpoint)
        self._ec2 = account.client("ec2", endpoint)
        self._tagger = Tagger(self._elb, self._ec2, settings)

    def existing_scheme(self, stack: Stack) -> str | None:
        return next((found["Scheme"] for found in self._find(stack, "LoadBalancer")), None)

    def deploy(self, stack: Stack, model: Model, instances: list[str]) -> str:
        """Return the load balancer's DNS name."""
        security_groups = [self._security_group(stack, model), self._shared_security_group()]
        existing = self._find(stack, "TargetGroup")
        groups = {port: self._target_group(stack, model, port, existing) for port in model.ports}
        balancer = self._load_balancer(stack, model, security_groups)
        self._listeners(stack, model, balancer["LoadBalancerArn"], groups)
        for port, arn in groups.items():
            if port.target_type == "instance" and instances:
                targets = [{"Id": instance, "Port": port.target_port} for instance in instances]
                self._elb.register_targets(TargetGroupArn=arn, Targets=targets)
        for arn in {group["TargetGroupArn"] for group in existing} - set(groups.values()):
            self._elb.delete_target_group(TargetGroupArn=arn)
        return str(balancer["DNSName"])

    def delete(self, stack: Stack) -> None:
        for balancer in self._find(stack, "LoadBalancer"):
            self._elb.delete_load_balancer(LoadBalancerArn=balancer["LoadBalancerArn"])
        for group in self._find(stack, "TargetGroup"):
            self._elb.delete_target_group(TargetGroupArn=group["TargetGroupArn"])
        for group in self._find_security_groups(stack.marks):
            self._ec2.delete_security_group(GroupId=group["GroupId"])

    def _security_group(self, stack: Stack, model: Model) -> str:
        tags = stack.tags(model, "ManagedLBSecurityGroup")
        for group in self._find_security_groups(stack.marks):
            self._tagger.enforce_on_security_group(group, tags)
            return str(group["GroupId"])
        return self._create_security_group(model.security_group_name, tags)

    def _shared_security_group(self) -> str:
        """Return the group that all the cluster's load balancers have, and no Service owns."""
        cluster = self._settings.cluster
        marks = {
            self._settings.product.cluster_mark: cluster,
            "elbv2.k8s.aws/resource": "backend-sg",
        }
        for group in self._find_security_groups(marks):
            return str(group["GroupId"])
        name = f"k8s-traffic-{cluster}-{digest(marks)}"
        return self._create_security_group(name, self._settings.default_tags | marks)

    def _target_group(self, stack: Stack, model: Model, port: Port, existing: list[Any]) -> str:
        resource = f"{stack.name}:{port.number}"
        wanted = (resource, port.target_type, port.protocol)
        for group in existing:
            arn: str = group["TargetGroupArn"]
            marked = group["Tags"].get(self._settings.product.resource_mark)
            if (marked, group["TargetType"], group["Protocol"]) == wanted:
                self._tagger.enforce(arn, stack.tags(model, resource))
                return arn
        (created,) = self._elb.create_target_group(
            Name=port.group_name,
            TargetType=port.target_type,
            Protocol=port.protocol,
            Port=port.target_port,
            HealthCheckProtocol="TCP",
            VpcId=self._settings.vpc_id,
            Tags=as_list(stack.tags(model, resource)),
        )["TargetGroups"]
        return str(created["TargetGroupArn"])

    def _load_balancer(self, stack: Stack, model: Model, security_groups: list[str]) -> Any:
        tags = stack.tags(model, "LoadBalancer")
        for found in self._find(stack, "LoadBalancer"):
            arn = found["LoadBalancerArn"]
            if found["Scheme"] == model.scheme:
                self._tagger.enforce(arn, tags)
                if set(found.get("SecurityGroups", [])) != set(security_groups):
                    self._elb.set_security_groups(
                        LoadBalancerArn=arn, SecurityGroups=security_groups
                    )
                return found
            # The old one goes first, and takes the traffic with it.
            self._elb.delete_load_balancer(LoadBalancerArn=arn)
        role = "internal-elb" if model.scheme == INTERNAL else "elb"
        subnets = self._ec2.describe_subnets(Filters=_having({f"kubernetes.io/role/{role}": "1"}))
        return self._elb.create_load_balancer(
            Name=model.name,
            Type="network",
            Scheme=model.scheme,
            Subnets=[subnet["SubnetId"] for subnet in subnets["Subnets"]],
            SecurityGroups=security_groups,
            Tags=as_list(tags),
        )["LoadBalancers"][0]

    def _listeners(self, stack: Stack, model: Model, arn: str, groups: dict[Port, str]) -> None:
        listeners = self._list("describe_listeners", "Listeners", LoadBalancerArn=arn)
        existing = {listener["Port"]: listener for listener in listeners}
        for number in existing.keys() - {port.number for port in groups}:
            self._elb.delete_listener(ListenerArn=existing[number]["ListenerArn"])
        for port, group in groups.items():
            tags = stack.tags(model, str(port.number))
            forward = [{"Type": "forward", "TargetGroupArn": group}]
            settings = {"Port": port.number, "Protocol": port.protocol, "DefaultActions": forward}
            if not (found := existing.get(port.number)):
                self._elb.create_listener(LoadBalancerArn=arn, Tags=as_list(tags), **settings)
                continue
            self._tagger.enforce(found["ListenerArn"], tags)
            if found["DefaultActions"][0].get("TargetGroupArn") != group:
                self._elb.modify_listener(ListenerArn=found["ListenerArn"], **settings)

    def _find(self, stack: Stack, kind: str) -> list[Any]:
        """Return the stack's load balancers or target groups, each with its `Tags`."""
        # ELB cannot filter by tag, so a pass over one Service fills the cache for all others.
        call = {"LoadBalancer": "describe_load_balancers", "TargetGroup": "describe_target_groups"}
        everything = {found[f"{kind}Arn"]: found for found in self._list(call[kind], f"{kind}s")}
        return [
            everything[arn] | {"Tags": tags}
            for arn, tags in self._tagger.read(list(everything)).items()
            if tags.items() >= stack.marks.items()
        ]

    def _list(self, call: str, field: str, **request: str) -> list[Any]:
        return list(self._elb.get_paginator(call).paginate(**request).search(field))

    def _find_security_groups(self, marks: Tags) -> list[Any]:
        return list(self._ec2.describe_security_groups(Filters=_having(marks))["SecurityGroups"])

    def _create_security_group(self, name: str, tags: Tags) -> str:
        created = self._ec2.create_security_group(
            GroupName=name,
            Description="For load balancers",
            VpcId=self._settings.vpc_id,
            TagSpecifications=[{"ResourceType": "security-group", "Tags": as_list(tags)}],
        )
        return str(created["GroupId"])


def _having(tags: Tags) -> list[dict[str, object]]:
    return [{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()]
