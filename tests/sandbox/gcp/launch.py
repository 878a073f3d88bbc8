"""Sets a sandbox up for Google Cloud: starts the stand-in and the provider, and adds a Node."""

import sys
from pathlib import Path

from sandbox.cluster import Cluster
from sandbox.gcp import credentials
from sandbox.gcp import provider as gce
from sandbox.gcp.project import NODE, PROJECT, REGION, ZONE
from sandbox.processes import Processes, is_listening

NAME = "gcp"
NODE_LABELS = {
    "topology.kubernetes.io/region": REGION,
    "topology.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
}


def start(
    cluster: Cluster, processes: Processes, folder: Path, *, provider: bool
) -> dict[str, str]:
    """Start the stand-in, and return the variables that point lbsteward at it.

    Call this after the API server is ready.
    """
    port = processes.reserve_port()
    host = f"127.0.0.1:{port}"
    endpoint = f"http://{host}"
    processes.start(NAME, [sys.executable, "-m", "sandbox.gcp.server", str(port)])
    key = folder / "gcp-service-account.json"
    credentials.write_key(key, endpoint)
    # A library that ignores the key file falls back to the metadata server, so redirect that too.
    identity = {"GOOGLE_APPLICATION_CREDENTIALS": str(key), "GCE_METADATA_HOST": host}
    cluster.add_ready_node(NODE, f"gce://{PROJECT}/{ZONE}/{NODE}", NODE_LABELS)
    processes.wait_until(NAME, "listen", lambda: is_listening(port))
    if provider:
        gce.start(cluster, folder, endpoint, identity)
        gce.wait_until_ready(processes)
    return {
        "LBSTEWARD_GCP_ENDPOINT": endpoint,
        "LBSTEWARD_GCP_PROJECT": PROJECT,
        "LBSTEWARD_GCP_REGION": REGION,
        **identity,
    }
