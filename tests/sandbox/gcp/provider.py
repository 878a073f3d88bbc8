"""Runs Kubernetes' real GCE cloud provider, which builds load balancers in the stand-in."""

import json
import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.request import Request, urlopen

from sandbox.cluster import Cluster
from sandbox.gcp.project import NETWORK, NODE, PROJECT, SUBNETWORK, ZONE
from sandbox.processes import Processes

NAME = "gcp-cloud-provider"
# Despite its name, this build of kube-controller-manager contains every in-tree cloud provider.
PROGRAM = "aws-cloud-provider"

# These settings keep the provider from calling the metadata server. It calls that server if the
# project, zone or network is missing, or if `token-url` is not `nil`. With `nil`, it uses the key
# in GOOGLE_APPLICATION_CREDENTIALS.
CONFIG = f"""\
[global]
api-endpoint = {{endpoint}}/compute/v1/
container-api-endpoint = {{endpoint}}/container/
token-url = nil
project-id = {PROJECT}
local-zone = {ZONE}
network-name = {NETWORK}
subnetwork-name = {SUBNETWORK}
node-tags = {NODE}
"""


def start(cluster: Cluster, folder: Path, endpoint: str, credentials: Mapping[str, str]) -> None:
    config = folder / "gce.conf"
    config.write_text(CONFIG.format(endpoint=endpoint))
    _name_the_cluster(cluster)
    # The provider inherits these variables, and fetches a token when it starts.
    os.environ.update(credentials)
    flags = [
        "--controllers=service",
        "--cloud-provider=gce",
        f"--cloud-config={config}",
        "--configure-cloud-routes=false",
        "--concurrent-service-syncs=4",
    ]
    cluster.start_controllers(NAME, PROGRAM, flags)


def wait_until_ready(processes: Processes) -> None:
    # The provider serves no health endpoint in the sandbox, so wait for a line in its log.
    log = processes.log(NAME)
    processes.wait_until(
        NAME, "start", lambda: b"Caches are synced for service" in log.read_bytes()
    )


def _name_the_cluster(cluster: Cluster) -> None:
    """Create the cluster ID that the provider puts in the names of shared resources.

    Otherwise the first concurrent syncs would race to create it.
    """
    config_map = {"metadata": {"name": "ingress-uid"}, "data": {"uid": "sandbox"}}
    request = Request(
        f"{cluster.server}/api/v1/namespaces/kube-system/configmaps",
        json.dumps(config_map).encode(),
        {"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"},
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cluster.ca_file)
    urlopen(request, timeout=30, context=context).close()
