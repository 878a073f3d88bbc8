"""Kubernetes' own AWS cloud provider, which builds the load balancers of Services in moto."""

from pathlib import Path

from sandbox.aws.account import CLUSTER_ID, REGION, ZONE, Network
from sandbox.cluster import Cluster
from sandbox.processes import Processes

NAME = "aws-cloud-provider"

# Without all of the first four, the provider asks the instance metadata service.
# The Nodes' security group is the one thing that the syncs of different Services would all
# edit. Leaving it alone lets them run at once, and lifts its limit of 60 rules.
# With `node_rules`, the provider edits that group as it does in a real cluster.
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
    # It serves no health endpoint here, and its log is the only other sign.
    log = processes.log(NAME)
    processes.wait_until(
        NAME, "start", lambda: b"Caches are synced for service" in log.read_bytes()
    )
