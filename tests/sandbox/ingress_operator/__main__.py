"""Runs the ingress operator's stand-in: `python -m sandbox.ingress_operator KUBECONFIG`."""

import logging
import os
import sys
from threading import Thread

from lightkube import Client, KubeConfig

from sandbox.ingress_operator.records import Records
from sandbox.ingress_operator.routers import Routers


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    kubernetes = Client(KubeConfig.from_file(sys.argv[1]), field_manager="ingress-operator")
    Thread(target=Routers(kubernetes).run, daemon=True).start()
    Records(kubernetes, os.environ["AWS_ENDPOINT_URL"]).run()


if __name__ == "__main__":
    main()
