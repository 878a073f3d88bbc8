"""`serve`: a sandbox for a test harness, which drives it over standard input and output."""

import json
import sys
from collections.abc import Callable

from sandbox import stack
from sandbox.aws import account
from sandbox.errors import SandboxError
from sandbox.ingress_operator import launch as ingress_operator
from sandbox.lb_controller.launch import Controller


def serve(
    *,
    cloud: str,
    cloud_provider: bool,
    garbage_collector: bool,
    lb_controller: bool,
    openshift: bool,
    node_ports: str,
    node_rules: bool,
) -> None:
    """Print one line of JSON when ready, answer each command with `ok`, and stop at EOF."""
    controller = Controller.from_environment() if lb_controller else None
    with stack.running(
        cloud=cloud,
        cloud_provider=cloud_provider,
        garbage_collector=garbage_collector,
        node_ports=node_ports,
        node_rules=node_rules,
    ) as sandbox:
        commands: dict[str, Callable[[], None]] = {
            "restart-apiserver": sandbox.cluster.restart_apiserver
        }
        if controller:
            commands["add-default-tag"] = controller.start(sandbox)
        if openshift:
            ingress_operator.start(sandbox)
        if garbage_collector:
            commands["restart-garbage-collector"] = sandbox.cluster.restart_garbage_collector
        print(json.dumps(_describe(sandbox), default=str), flush=True)
        for line in filter(None, map(str.strip, sys.stdin)):
            if line not in commands:
                raise SandboxError(f"unknown command {line!r}; use one of: {', '.join(commands)}")
            commands[line]()
            print("ok", flush=True)


def _describe(sandbox: stack.Sandbox) -> dict[str, object]:
    cluster, network = sandbox.cluster, sandbox.network
    return {
        "dir": sandbox.folder,
        "kubeconfig": cluster.kubeconfig,
        "server": cluster.server,
        "etcd": cluster.etcd,
        "caFile": cluster.ca_file,
        "token": cluster.token,
        "kubectl": sandbox.bin_dir / "kubectl",
        "binDir": sandbox.bin_dir,
        "awsEndpoint": sandbox.aws_endpoint,
        "region": account.REGION,
        "clusterId": account.CLUSTER_ID,
        "vpcId": network.vpc_id,
        "subnetIds": [network.public_subnet_id, network.private_subnet_id],
        "instanceId": network.instance_id,
        "cloudEnvironment": sandbox.cloud_environment,
    }
