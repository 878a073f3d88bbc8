"""Connects to the stand-in AWS account, and creates the network that a cluster needs in it."""

from dataclasses import dataclass
from typing import Any

REGION = "us-east-1"
ZONE = "us-east-1a"
CLUSTER_ID = "sandbox"
DUMMY_KEY = "sandbox"
# No pods run in the sandbox. This address represents the router pod in every target group of type
# `ip`.
POD_ADDRESS = "10.0.1.200"


def environment(endpoint: str) -> dict[str, str]:
    """Return the variables that point an AWS SDK at the stand-in and away from real accounts."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": DUMMY_KEY,
        "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    }


def client(service: str, endpoint: str) -> Any:
    # These imports are slow, so a sandbox without AWS should not pay for them.
    import boto3
    from botocore.config import Config

    return boto3.client(
        service,
        endpoint_url=endpoint,
        region_name=REGION,
        aws_access_key_id=DUMMY_KEY,
        aws_secret_access_key=DUMMY_KEY,
        config=Config(proxies={}),
    )


@dataclass(frozen=True)
class Network:
    vpc_id: str
    public_subnet_id: str
    private_subnet_id: str
    instance_id: str
    instance_name: str


def seed(endpoint: str) -> Network:
    """Create a VPC with a public and a private subnet, and one instance to be the Node."""
    ec2 = client("ec2", endpoint)
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16", **_owned("vpc"))["Vpc"]["VpcId"]
    public, public_routes = _subnet(ec2, vpc, "10.0.0.0/24", "elb")
    private, _ = _subnet(ec2, vpc, "10.0.1.0/24", "internal-elb")

    # The cloud provider counts a subnet as public when it routes to an internet gateway.
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    ec2.create_route(
        RouteTableId=public_routes, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway
    )

    nodes = ec2.create_security_group(
        GroupName="nodes", Description="nodes", VpcId=vpc, **_owned("security-group")
    )
    ec2.create_network_interface(
        SubnetId=private, PrivateIpAddress=POD_ADDRESS, Groups=[nodes["GroupId"]]
    )
    instance = ec2.run_instances(
        ImageId="ami-12345678",
        MinCount=1,
        MaxCount=1,
        SubnetId=private,
        SecurityGroupIds=[nodes["GroupId"]],
        **_owned("instance"),
    )["Instances"][0]
    return Network(vpc, public, private, instance["InstanceId"], instance["PrivateDnsName"])


def _subnet(ec2: Any, vpc: str, cidr: str, role: str) -> tuple[str, str]:
    """Create a subnet for load balancers of `role`; return its ID and that of its route table."""
    tags = _owned("subnet", {"Key": f"kubernetes.io/role/{role}", "Value": "1"})
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=ZONE, **tags)["Subnet"]
    routes = ec2.create_route_table(VpcId=vpc, **_owned("route-table"))["RouteTable"]
    ec2.associate_route_table(RouteTableId=routes["RouteTableId"], SubnetId=subnet["SubnetId"])
    return subnet["SubnetId"], routes["RouteTableId"]


def _owned(resource_type: str, *more: dict[str, str]) -> dict[str, object]:
    tags = [{"Key": f"kubernetes.io/cluster/{CLUSTER_ID}", "Value": "owned"}, *more]
    return {"TagSpecifications": [{"ResourceType": resource_type, "Tags": tags}]}
