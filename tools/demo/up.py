"""`up`: a sandbox with the operator running, for a person to explore."""

import shlex
import time
from pathlib import Path

from demo import lbsteward
from sandbox import stack

WELCOME = """
The sandbox is up. In another terminal:

  . {env_file}
  kubectl apply -f {routers}
  kubectl get lbic
  aws elbv2 describe-load-balancers     # if you have the AWS CLI

That file puts kubectl on the PATH, and sets:

  KUBECONFIG={kubeconfig}
  AWS_ENDPOINT_URL={aws_endpoint}, with a region and dummy keys

The operator logs to {log}
and serves http://{address}/readyz. Ctrl-C stops and removes everything.
"""


def stay_up(binary: Path) -> None:
    print("Starting Kubernetes, a stand-in for AWS and lbsteward...", flush=True)
    with stack.running() as sandbox:
        operator = lbsteward.Operator(sandbox, binary)
        operator.install_crds()
        operator.start()
        welcome = WELCOME.format(
            env_file=shlex.quote(str(_write_env_file(sandbox))),
            routers=shlex.quote(str(Path(__file__).with_name("routers.yaml"))),
            kubeconfig=sandbox.cluster.kubeconfig,
            aws_endpoint=sandbox.aws_endpoint,
            log=sandbox.processes.log(lbsteward.NAME),
            address=operator.address,
        )
        print(welcome, end="", flush=True)
        while True:
            sandbox.processes.check()
            time.sleep(1)


def _write_env_file(sandbox: stack.Sandbox) -> Path:
    lines = [
        "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN",
        f'export PATH={shlex.quote(str(sandbox.bin_dir))}:"$PATH"',
        *(f"export {name}={shlex.quote(value)}" for name, value in sandbox.environment.items()),
    ]
    path = sandbox.folder / "env"
    path.write_text("\n".join(lines) + "\n")
    return path
