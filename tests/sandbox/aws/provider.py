"""Runs Kubernetes' real AWS cloud provider, which builds Services' load balancers in moto."""

from pathlib import Path

from sandbox.aws.account import CLUSTER_ID, REGION, ZONE, Network
from sandbox.cluster import Cluster
from sandbox.processes import Processes

NAME = "aws-cloud-provider"

# The first four settings are all needed, or the provider calls the instance metadata service.
#
# DisableSecurityGroupIngress stops the provider from editing the Nodes' security group, which is
# the only resource that all Services share. Services can then be synced concurrently, and the
# group's limit of 60 rules is never reached. With `node_rules`, the provider edits that group as it
# does in a real cluster.
GLOBAL = """\
[Global]
Zone = {zone}
VPC = {network.vpc_id}
SubnetID = {network.private_subnet_id}
KubernetesClusterID = {cluster_id}
DisableSecurityGroupIngress = {leaves_nodes}
"""

OVERRIDE = """
[ServiceOverride "{service}"]
Service = {service}
Region = {region}
SigningRegion = {region}
URL = {endpoint}
"""


def start(
    cluster: Cluster, folder: Path, endpoint: str, network: Network, *, node_rules: bool
) -> None:
    config = folder / "cloud.conf"
    config.write_text(
        GLOBAL.format(
            zone=ZONE,
            network=network,
            cluster_id=CLUSTER_ID,
            leaves_nodes=str(not node_rules).lower(),
        )
        + "".join(
            OVERRIDE.format(service=service, region=REGION, endpoint=endpoint)
            for service in ("ec2", "elasticloadbalancing")
        )
    )
    flags = [
        "--controllers=service",
        "--cloud-provider=aws",
        f"--cloud-config={config}",
        f"--cluster-name={CLUSTER_ID}",
        "--configure-cloud-routes=false",
        f"--concurrent-service-syncs={1 if node_rules else 4}",
    ]
    cluster.start_controllers(NAME, NAME, flags)


def wait_until_ready(processes: Processes) -> None:
    # The provider serves no health endpoint in the sandbox, so wait for a line in its log.
    log = processes.log(NAME)
    processes.wait_until(
        NAME, "start", lambda: b"Caches are synced for service" in log.read_bytes()
    )
