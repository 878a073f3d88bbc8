"""Reads and changes load balancers through the AWS API, as a person in the console would."""

from dataclasses import dataclass
from typing import Any

from sandbox.aws import account

Tags = dict[str, str]


@dataclass(frozen=True)
class Part:
    """A load balancer, or one of its listeners, target groups or security groups."""

    kind: str
    tags: Tags


@dataclass(frozen=True)
class Balancer:
    id: str
    """A Classic load balancer's name, or an NLB's ARN."""
    dns_name: str
    scheme: str
    parts: list[Part]
    """The load balancer itself, followed by the resources that belong to it."""

    @property
    def service(self) -> str:
        return self.parts[0].tags["kubernetes.io/service-name"]


class Balancers:
    def __init__(self, endpoint: str) -> None:
        self._classic = account.client("elb", endpoint)
        self._v2 = account.client("elbv2", endpoint)
        self._ec2 = account.client("ec2", endpoint)

    def dns_names(self) -> set[str]:
        return {found["DNSName"] for found in self._list_classic() + self._list_v2()}

    def read(self) -> list[Balancer]:
        return [
            *map(self._read_classic, self._list_classic()),
            *map(self._read_v2, self._list_v2()),
        ]

    def tag(self, balancer: Balancer, tags: Tags) -> None:
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        if balancer.id.startswith("arn:"):
            self._v2.add_tags(ResourceArns=[balancer.id], Tags=pairs)
        else:
            self._classic.add_tags(LoadBalancerNames=[balancer.id], Tags=pairs)

    def admit(self, cidr: str, port: int) -> None:
        """Add a rule to the Classic load balancer's security group."""
        rule = {
            "IpProtocol": "tcp",
            "FromPort": port,
            "ToPort": port,
            "IpRanges": [{"CidrIp": cidr}],
        }
        group = self._classic_group()["GroupId"]
        self._ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])

    def admitted(self, port: int) -> list[str]:
        """Return the ranges that the Classic load balancer's security group allows on a port."""
        rules = (it for it in self._classic_group()["IpPermissions"] if it.get("ToPort") == port)
        return sorted(source["CidrIp"] for rule in rules for source in rule["IpRanges"])

    def _classic_group(self) -> Any:
        (balancer,) = self._list_classic()
        found = self._ec2.describe_security_groups(GroupIds=balancer["SecurityGroups"])
        return found["SecurityGroups"][0]

    def _list_classic(self) -> list[Any]:
        return list(self._classic.describe_load_balancers()["LoadBalancerDescriptions"])

    def _list_v2(self) -> list[Any]:
        return list(self._v2.describe_load_balancers()["LoadBalancers"])

    def _read_classic(self, found: Any) -> Balancer:
        name = found["LoadBalancerName"]
        (own,) = self._classic.describe_tags(LoadBalancerNames=[name])["TagDescriptions"]
        groups = self._ec2.describe_security_groups(GroupIds=found["SecurityGroups"])
        parts = [_part("load balancer", own)]
        parts += [_part("security group", group) for group in groups["SecurityGroups"]]
        return Balancer(name, found["DNSName"], found["Scheme"], parts)

    def _read_v2(self, found: Any) -> Balancer:
        arn = found["LoadBalancerArn"]
        kinds = {arn: "load balancer"}
        for listener in self._v2.describe_listeners(LoadBalancerArn=arn)["Listeners"]:
            kinds[listener["ListenerArn"]] = "listener"
        for group in self._v2.describe_target_groups(LoadBalancerArn=arn)["TargetGroups"]:
            kinds[group["TargetGroupArn"]] = "target group"
        described = self._v2.describe_tags(ResourceArns=list(kinds))["TagDescriptions"]
        parts = [_part(kinds[resource["ResourceArn"]], resource) for resource in described]
        return Balancer(arn, found["DNSName"], found["Scheme"], parts)


def _part(kind: str, resource: Any) -> Part:
    return Part(kind, {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", [])})
