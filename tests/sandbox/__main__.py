"""The sandbox's command line. The `run` script starts it inside the virtual environment."""

import argparse
import gc

from sandbox import cluster, programs, serve, stack
from toolchain import errors
from toolchain.programs import KUBERNETES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tests/sandbox/run",
        description="A Kubernetes control plane and a stand-in for a cloud, on loopback ports.",
        epilog=f"LBSTEWARD_TEST_KUBERNETES chooses the version of Kubernetes ({KUBERNETES}).",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("fetch", help="fetch its programs into .cache/")
    command.set_defaults(run=programs.fetch)

    command = commands.add_parser(
        "serve",
        help="run a sandbox for a test harness",
        description="Prints one line of JSON when ready, and stops when standard input closes. "
        "The lines restart-apiserver, restart-garbage-collector, remove-namespace NAME, "
        "remove-services NAMESPACE and, with --lb-controller, add-default-tag "
        "are answered with ok.",
    )
    command.add_argument(
        "--cloud",
        choices=stack.CLOUDS,
        default="aws",
        help="whose Node and cloud provider the cluster has, if any (default: aws)",
    )
    command.add_argument("--no-cloud-provider", dest="cloud_provider", action="store_false")
    command.add_argument("--no-garbage-collector", dest="garbage_collector", action="store_false")
    command.add_argument(
        "--lb-controller",
        action="store_true",
        help="also run a stand-in each for EKS Auto Mode and the AWS Load Balancer Controller, "
        "or the real controller if LBSTEWARD_TEST_LBC is the path of its binary",
    )
    command.add_argument(
        "--openshift",
        action="store_true",
        help="also install OpenShift's kinds, and run a stand-in for its ingress operator",
    )
    command.add_argument(
        "--node-ports",
        default=cluster.NODE_PORTS,
        metavar="FROM-TO",
        help="what the API server may give to Services (default: %(default)s)",
    )
    command.add_argument(
        "--node-rules",
        action="store_true",
        help="let AWS's cloud provider write its rules to the Nodes' security group",
    )
    command.set_defaults(run=serve.serve)
    return parser


def main() -> None:
    # Collect garbage less often. Otherwise Python would scan the AWS SDK's large models many times
    # while they load.
    gc.set_threshold(200_000)
    arguments = vars(_parser().parse_args())
    stack.unwind_on_signals()
    with errors.reported():
        arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
