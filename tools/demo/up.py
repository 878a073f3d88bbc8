"""The command `up`, which keeps a sandbox and the operator running for a person to explore."""

import shlex
import time
from pathlib import Path

from demo import lbsteward
from sandbox import stack

WELCOME = """
The sandbox is running. Open another terminal, and point it at the sandbox:

  . {env_file}

Then follow docs/guides/getting-started.md, or try two example load balancers:

  kubectl apply -f {routers}
  kubectl get lbic
  lbsteward audit

That file puts kubectl and lbsteward on the PATH, and sets these variables:

  KUBECONFIG={kubeconfig}
  AWS_ENDPOINT_URL={aws_endpoint}, with a region and dummy keys

The operator logs to {log}
and serves its metrics at http://{address}/metrics.
Press Ctrl-C here to stop the sandbox and delete everything in it.
"""


def stay_up(binary: Path) -> None:
    print("Starting Kubernetes, a stand-in for AWS and lbsteward...", flush=True)
    with stack.running() as sandbox:
        operator = lbsteward.Operator(sandbox, binary)
        operator.install_crds()
        operator.start()
        welcome = WELCOME.format(
            env_file=shlex.quote(str(_write_env_file(sandbox, binary))),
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


def _write_env_file(sandbox: stack.Sandbox, binary: Path) -> Path:
    # The binary may have any file name, so a link gives it the name that the manual uses.
    links = sandbox.folder / "bin"
    links.mkdir()
    (links / lbsteward.NAME).symlink_to(binary)
    lines = [
        "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN",
        f'export PATH={shlex.quote(f"{links}:{sandbox.bin_dir}")}:"$PATH"',
        *(f"export {name}={shlex.quote(value)}" for name, value in sandbox.environment.items()),
    ]
    path = sandbox.folder / "env"
    path.write_text("\n".join(lines) + "\n")
    return path
