"""Creates, updates and deletes AWS resources to match a model (the desired state).

The calls are made in the same order as in the real AWS Load Balancer Controller.
"""

from dataclasses import dataclass
from threading import Lock
from typing import Any

from botocore.exceptions import ClientError
from tenacity import retry, retry_if_exception

from sandbox.aws import account
from sandbox.lb_controller import permissions
from sandbox.lb_controller.model import INTERNAL, Model, Rule, Settings, Tags, TargetGroup, digest
from sandbox.lb_controller.tagging import Tagger, as_list

NOT_FOUND = {
    "Type": "fixed-response",
    "FixedResponseConfig": {"StatusCode": "404", "ContentType": "text/plain"},
}


def _is_not_found(error: BaseException) -> bool:
    return isinstance(error, ClientError) and error.response["Error"]["Code"].endswith("NotFound")


@dataclass(frozen=True)
class Stack:
    """One load balancer's resources. The controller finds them only by their ownership tags."""

    name: str
    settings: Settings
    prefix: str
    """The prefix of the ownership tags' keys. It differs for Services, Ingresses and Gateways."""

    @property
    def marks(self) -> Tags:
        """The ownership tags that every resource of the stack has."""
        cluster_mark = self.settings.product.cluster_mark
        return {cluster_mark: self.settings.cluster, f"{self.prefix}/stack": self.name}

    @property
    def resource_mark(self) -> str:
        """The key of the ownership tag that identifies a resource within the stack."""
        return f"{self.prefix}/resource"

    def marked(self, tags: Tags, resource: str) -> Tags:
        """Return `tags` plus the ownership tags for `resource`."""
        return tags | self.marks | {self.resource_mark: resource}


class Deployer:
    def __init__(self, endpoint: str, settings: Settings) -> None:
        self._settings = settings
        self._elb = account.client("elbv2", endpoint)
        self._ec2 = account.client("ec2", endpoint)
        self._tagger = Tagger(self._elb, self._ec2, settings)
        # Services, Ingresses and Gateways each have a thread, and share the cache of tags.
        self._turn = Lock()

    def existing_scheme(self, stack: Stack) -> str | None:
        with self._turn:
            return next((found["Scheme"] for found in self._find(stack, "LoadBalancer")), None)

    def deploy(self, stack: Stack, model: Model, instances: list[str]) -> list[str]:
        """Make the stack's resources match `model`, and return the load balancers' DNS names."""
        with self._turn:
            security_groups = [self._security_group(stack, model), self._shared_security_group()]
            existing = self._find(stack, "TargetGroup")
            groups = {
                resource: self._target_group(stack, group, existing)
                for resource, group in model.target_groups.items()
            }
            dns_names = []
            for wanted, balancer in self._load_balancers(stack, model, security_groups):
                self._listeners(stack, wanted, balancer["LoadBalancerArn"], groups)
                dns_names.append(str(balancer["DNSName"]))
            for resource, group in model.target_groups.items():
                if group.target_type == "instance" and instances:
                    targets = [{"Id": instance, "Port": group.port} for instance in instances]
                    self._elb.register_targets(TargetGroupArn=groups[resource], Targets=targets)
            for arn in {found["TargetGroupArn"] for found in existing} - set(groups.values()):
                self._elb.delete_target_group(TargetGroupArn=arn)
            return dns_names

    def delete(self, stack: Stack) -> None:
        with self._turn:
            for balancer in self._find(stack, "LoadBalancer"):
                self._elb.delete_load_balancer(LoadBalancerArn=balancer["LoadBalancerArn"])
            for group in self._find(stack, "TargetGroup"):
                self._elb.delete_target_group(TargetGroupArn=group["TargetGroupArn"])
            for group in self._find_security_groups(stack.marks):
                self._ec2.delete_security_group(GroupId=group["GroupId"])

    def _security_group(self, stack: Stack, model: Model) -> str:
        tags = stack.marked(model.tags, "ManagedLBSecurityGroup")
        for group in self._find_security_groups(stack.marks):
            self._tagger.enforce_on_security_group(group, tags)
            break
        else:
            group = {"GroupId": self._create_security_group(model.security_group_name, tags)}
        permissions.enforce(self._ec2, group, model.listeners)
        return str(group["GroupId"])

    def _shared_security_group(self) -> str:
        """Return the backend security group, which all of the cluster's load balancers share.

        As in release 2.8.2 of the real controller, the group keeps the default tags that it was
        created with.
        """
        cluster = self._settings.cluster
        marks = {
            self._settings.product.cluster_mark: cluster,
            "elbv2.k8s.aws/resource": "backend-sg",
        }
        for group in self._find_security_groups(marks):
            return str(group["GroupId"])
        name = f"k8s-traffic-{cluster}-{digest(marks)}"
        return self._create_security_group(name, self._settings.default_tags | marks)

    def _target_group(self, stack: Stack, group: TargetGroup, existing: list[Any]) -> str:
        tags = stack.marked(group.tags, group.resource)
        wanted = (group.resource, group.target_type, group.protocol)
        for found in existing:
            arn: str = found["TargetGroupArn"]
            marked = found["Tags"].get(stack.resource_mark)
            if (marked, found["TargetType"], found["Protocol"]) == wanted:
                self._tagger.enforce(arn, tags)
                return arn
        (created,) = self._elb.create_target_group(
            Name=group.name,
            TargetType=group.target_type,
            Protocol=group.protocol,
            Port=group.port,
            HealthCheckProtocol="HTTP" if group.protocol == "HTTP" else "TCP",
            VpcId=self._settings.vpc_id,
            Tags=as_list(tags),
        )["TargetGroups"]
        return str(created["TargetGroupArn"])

    def _load_balancers(
        self, stack: Stack, model: Model, security_groups: list[str]
    ) -> list[tuple[Model, Any]]:
        schemes = {wanted.resource: wanted.scheme for wanted in model.balancers}
        kept = {}
        for found in self._find(stack, "LoadBalancer"):
            resource = found["Tags"].get(stack.resource_mark)
            if schemes.get(resource) == found["Scheme"]:
                kept[resource] = found
            else:
                # The old load balancer is deleted before the new one exists, so traffic stops.
                self._elb.delete_load_balancer(LoadBalancerArn=found["LoadBalancerArn"])
        return [
            (it, self._load_balancer(stack, it, kept.get(it.resource), security_groups))
            for it in model.balancers
        ]

    def _load_balancer(
        self, stack: Stack, model: Model, found: Any, security_groups: list[str]
    ) -> Any:
        tags = stack.marked(model.tags, model.resource)
        if found:
            arn = found["LoadBalancerArn"]
            self._tagger.enforce(arn, tags)
            if set(found.get("SecurityGroups", [])) != set(security_groups):
                self._elb.set_security_groups(LoadBalancerArn=arn, SecurityGroups=security_groups)
            return found
        role = "internal-elb" if model.scheme == INTERNAL else "elb"
        subnets = self._ec2.describe_subnets(Filters=_having({f"kubernetes.io/role/{role}": "1"}))
        return self._elb.create_load_balancer(
            Name=model.name,
            Type=model.type,
            Scheme=model.scheme,
            Subnets=[subnet["SubnetId"] for subnet in subnets["Subnets"]],
            SecurityGroups=security_groups,
            Tags=as_list(tags),
        )["LoadBalancers"][0]

    def _listeners(self, stack: Stack, model: Model, arn: str, groups: dict[str, str]) -> None:
        listeners = self._list("describe_listeners", "Listeners", LoadBalancerArn=arn)
        existing = {listener["Port"]: listener for listener in listeners}
        for port in existing.keys() - {listener.port for listener in model.listeners}:
            self._elb.delete_listener(ListenerArn=existing[port]["ListenerArn"])
        for listener in model.listeners:
            tags = stack.marked(listener.tags, listener.resource or str(listener.port))
            group = groups[listener.group.resource] if listener.group else None
            settings = {
                "Port": listener.port,
                "Protocol": listener.protocol,
                "DefaultActions": [_action([group] if group else [])],
            }
            if found := existing.get(listener.port):
                self._tagger.enforce(found["ListenerArn"], tags)
                if found["DefaultActions"][0].get("TargetGroupArn") != group:
                    self._elb.modify_listener(ListenerArn=found["ListenerArn"], **settings)
            else:
                (found,) = self._elb.create_listener(
                    LoadBalancerArn=arn, Tags=as_list(tags), **settings
                )["Listeners"]
            if model.type == "application":
                self._rules(stack, found, listener.rules, groups)

    def _rules(
        self, stack: Stack, listener: Any, rules: list[Rule], groups: dict[str, str]
    ) -> None:
        wanted = {str(priority): rule for priority, rule in enumerate(rules, start=1)}
        kept = {}
        for found in self._list("describe_rules", "Rules", ListenerArn=listener["ListenerArn"]):
            if found["IsDefault"]:
                continue
            rule = wanted.get(found["Priority"])
            if rule and _essence(found) == _essence(_rule(rule, groups)):
                kept[found["Priority"]] = found["RuleArn"]
            else:
                self._elb.delete_rule(RuleArn=found["RuleArn"])
        for priority, rule in wanted.items():
            tags = stack.marked(rule.tags, f"{listener['Port']}:{priority}")
            if priority in kept:
                self._tagger.enforce(kept[priority], tags)
                continue
            self._elb.create_rule(
                ListenerArn=listener["ListenerArn"],
                Priority=int(priority),
                Tags=as_list(tags),
                **_rule(rule, groups),
            )

    # Concurrent tests often delete a load balancer between the list call and the read of its tags,
    # which is rare in a real cluster. Retry, so that an unrelated test gets no warning Event.
    @retry(retry=retry_if_exception(_is_not_found))
    def _find(self, stack: Stack, kind: str) -> list[Any]:
        """Return the stack's load balancers or target groups, each with its `Tags`."""
        # ELB cannot filter by tag, so read the tags of every resource. One reconcile therefore
        # fills the tag cache for all other stacks too.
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


def _rule(rule: Rule, groups: dict[str, str]) -> dict[str, Any]:
    conditions = [
        {"Field": "host-header", "HostHeaderConfig": {"Values": rule.hosts}},
        {"Field": "path-pattern", "PathPatternConfig": {"Values": rule.paths}},
    ]
    arns = [it if isinstance(it, str) else groups[it.resource] for it in rule.groups]
    return {"Conditions": conditions if rule.hosts else conditions[1:], "Actions": [_action(arns)]}


def _action(arns: list[str]) -> dict[str, Any]:
    if len(arns) > 1:
        weighted = [{"TargetGroupArn": arn, "Weight": 1} for arn in arns]
        return {"Type": "forward", "ForwardConfig": {"TargetGroups": weighted}}
    return {"Type": "forward", "TargetGroupArn": arns[0]} if arns else NOT_FOUND


def _essence(rule: dict[str, Any]) -> object:
    """Return what a rule matches and where it forwards, without what AWS fills in."""
    (action,) = rule["Actions"]
    targets = [action, *action.get("ForwardConfig", {}).get("TargetGroups", [])]
    return (
        [it.get("HostHeaderConfig") or it.get("PathPatternConfig") for it in rule["Conditions"]],
        {it["TargetGroupArn"] for it in targets if it.get("TargetGroupArn")},
    )


def _having(tags: Tags) -> list[dict[str, object]]:
    return [{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()]
