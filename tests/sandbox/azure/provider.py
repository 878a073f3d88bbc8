"""Runs Kubernetes' real Azure cloud provider, which builds load balancers in the stand-in."""

import json
from pathlib import Path

from sandbox.azure import account
from sandbox.cluster import Cluster
from sandbox.processes import Processes

NAME = "azure-cloud-provider"
# Despite its name, this build of kube-controller-manager contains every in-tree cloud provider.
PROGRAM = "aws-cloud-provider"


def start(cluster: Cluster, folder: Path, endpoint: str) -> None:
    config = folder / "azure.json"
    config.write_text(json.dumps(_settings(endpoint), indent=2))
    flags = [
        "--controllers=service",
        "--cloud-provider=azure",
        f"--cloud-config={config}",
        f"--cluster-name={account.CLUSTER}",
        "--configure-cloud-routes=false",
        # Services share a load balancer and a security group, so sync one Service at a time.
        "--concurrent-service-syncs=1",
    ]
    cluster.start_controllers(NAME, PROGRAM, flags)


def wait_until_ready(processes: Processes) -> None:
    # The provider serves no health endpoint in the sandbox, so wait for a line in its log.
    log = processes.log(NAME)
    processes.wait_until(
        NAME, "start", lambda: b"Caches are synced for service" in log.read_bytes()
    )


def _settings(endpoint: str) -> dict[str, object]:
    return {
        # The provider asks this server for the login address. Without this setting, it would use
        # the address of the real Azure.
        "resourceManagerEndpoint": f"{endpoint}/",
        # If either of these two were true, the provider would call the instance metadata service.
        "useInstanceMetadata": False,
        "useManagedIdentityExtension": False,
        "cloudConfigType": "file",
        "tenantId": account.TENANT,
        "aadClientId": account.CLIENT,
        "aadClientSecret": account.SECRET,
        "subscriptionId": account.SUBSCRIPTION,
        "resourceGroup": account.GROUP,
        "location": account.LOCATION,
        "vnetName": account.NETWORK,
        "subnetName": account.SUBNET,
        "securityGroupName": account.SECURITY_GROUP,
        "vmType": "standard",
        "loadBalancerSku": "standard",
    }
