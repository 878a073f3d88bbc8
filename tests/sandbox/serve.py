"""The `serve` command, which runs a sandbox that a test harness drives over stdin and stdout."""

import json
import sys
from collections.abc import Callable
from functools import partial

from sandbox import leftovers, stack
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
        commands: dict[str, Callable[..., None]] = {
            "restart-apiserver": sandbox.cluster.restart_apiserver,
            "restart-garbage-collector": sandbox.cluster.restart_garbage_collector,
            "remove-namespace": partial(leftovers.remove_namespace, sandbox),
            "remove-services": partial(leftovers.remove_services, sandbox),
        }
        if controller:
            commands["add-default-tag"] = controller.start(sandbox)
        if openshift:
            ingress_operator.start(sandbox)
        print(json.dumps(_describe(sandbox), default=str), flush=True)
        for name, *arguments in filter(None, map(str.split, sys.stdin)):
            if name not in commands:
                raise SandboxError(f"unknown command {name!r}; use one of: {', '.join(commands)}")
            commands[name](*arguments)
            print("ok", flush=True)


def _describe(sandbox: stack.Sandbox) -> dict[str, object]:
    cluster = sandbox.cluster
    return {
        "dir": sandbox.folder,
        "kubeconfig": cluster.kubeconfig,
        "server": cluster.server,
        "etcd": cluster.etcd,
        "caFile": cluster.ca_file,
        "unusedCaFile": cluster.unused_ca_file,
        "token": cluster.token,
        "kubectl": sandbox.bin_dir / "kubectl",
        "binDir": sandbox.bin_dir,
        "awsEndpoint": sandbox.aws_endpoint,
        "region": account.REGION,
        "clusterId": account.CLUSTER_ID,
        "cloudEnvironment": sandbox.cloud_environment,
    }
