"""The stand-in's process. It takes those of the real controller's flags that it needs."""

import argparse
import logging
import os
from pathlib import Path
from threading import Thread

from lightkube import Client, KubeConfig

from sandbox.lb_controller import model, watch, webhook
from sandbox.lb_controller.deploy import Deployer
from sandbox.lb_controller.reconcile import Reconciler


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", type=Path, required=True)
    parser.add_argument("--cluster-name", required=True)
    parser.add_argument("--aws-vpc-id", required=True)
    parser.add_argument("--default-tags", type=model.parse_tags, default={})
    parser.add_argument("--webhook-bind-port", type=int, required=True)
    parser.add_argument("--webhook-cert-dir", type=Path, required=True)
    flags = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")

    settings = model.Settings(flags.cluster_name, flags.aws_vpc_id, flags.default_tags)
    kubernetes = Client(KubeConfig.from_file(flags.kubeconfig), field_manager="controller")
    deployer = Deployer(os.environ["AWS_ENDPOINT_URL"], settings)
    server = webhook.server(flags.webhook_bind_port, flags.webhook_cert_dir)
    Thread(target=server.serve_forever, daemon=True).start()
    watch.run(kubernetes, Reconciler(kubernetes, deployer, settings).reconcile)


if __name__ == "__main__":
    main()
