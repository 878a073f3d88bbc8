"""Kubernetes' own GCE cloud provider, which builds the load balancers of Services."""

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
# This build of kube-controller-manager holds every in-tree provider.
PROGRAM = "aws-cloud-provider"

# Without the project, the zone or the network, the provider asks the metadata server. So it does
# with any `token-url` but `nil`, which selects the key in GOOGLE_APPLICATION_CREDENTIALS.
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
    # The provider inherits these, and fetches a token as it starts.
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
    # It serves no health endpoint here, and its log is the only other sign.
    log = processes.log(NAME)
    processes.wait_until(
        NAME, "start", lambda: b"Caches are synced for service" in log.read_bytes()
    )


def _name_the_cluster(cluster: Cluster) -> None:
    """Give the id that shared resources are named by. The first syncs would race to make one."""
    config_map = {"metadata": {"name": "ingress-uid"}, "data": {"uid": "sandbox"}}
    request = Request(
        f"{cluster.server}/api/v1/namespaces/kube-system/configmaps",
        json.dumps(config_map).encode(),
        {"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"},
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cluster.ca_file)
    urlopen(request, timeout=30, context=context).close()
