"""Sets a sandbox up for Azure: starts the stand-in and the cloud provider, and adds a Node."""

import sys
from pathlib import Path

from sandbox import pki
from sandbox.azure import account
from sandbox.azure import provider as cloud_provider
from sandbox.cluster import Cluster
from sandbox.processes import Processes, is_listening

NAME = "azure"


def start(
    cluster: Cluster, processes: Processes, folder: Path, *, provider: bool
) -> dict[str, str]:
    """Start the stand-in, and return the variables that point lbsteward at it."""
    ports = arm_port, login_port = processes.reserve_port(), processes.reserve_port()
    ca_file, certificate, key = (
        folder / f"azure-{end}" for end in ("ca.crt", "tls.crt", "tls.key")
    )
    pki.write_serving_certificate(ca_file, certificate, key)
    processes.start(
        NAME, [sys.executable, "-m", "sandbox.azure.server", *map(str, ports), certificate, key]
    )
    cluster.add_ready_node(
        account.NODE,
        f"azure://{account.MACHINE_ID}",
        {"topology.kubernetes.io/region": account.LOCATION},
    )
    processes.wait_until(NAME, "listen", lambda: all(map(is_listening, ports)))
    endpoint = f"http://127.0.0.1:{arm_port}"
    if provider:
        cloud_provider.start(cluster, folder, endpoint)
        cloud_provider.wait_until_ready(processes)
    return {
        "LBSTEWARD_AZURE_ENDPOINT": endpoint,
        "LBSTEWARD_AZURE_SUBSCRIPTION": account.SUBSCRIPTION,
        "LBSTEWARD_AZURE_RESOURCE_GROUP": account.GROUP,
        "AZURE_TENANT_ID": account.TENANT,
        "AZURE_CLIENT_ID": account.CLIENT,
        "AZURE_CLIENT_SECRET": account.SECRET,
        "AZURE_AUTHORITY_HOST": f"https://127.0.0.1:{login_port}",
        "SSL_CERT_FILE": str(ca_file),
    }
