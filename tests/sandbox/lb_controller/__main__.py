"""Runs the stand-in for the AWS Load Balancer Controller, or for EKS Auto Mode.

It accepts a subset of the real controller's flags.
"""

import argparse
import gc
import logging
import os
from pathlib import Path
from threading import Thread

from lightkube import Client, KubeConfig

from sandbox.lb_controller import gateway, ingress, model, webhook
from sandbox.lb_controller.deploy import Deployer
from sandbox.lb_controller.product import AUTO_MODE, CONTROLLER
from sandbox.lb_controller.reconcile import Reconciler


def main() -> None:
    # Collect garbage less often. Otherwise Python would scan the AWS SDK's large models many times
    # while they load.
    gc.set_threshold(200_000)
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", type=Path, required=True)
    parser.add_argument("--cluster-name", required=True)
    parser.add_argument("--aws-vpc-id", required=True)
    parser.add_argument("--default-tags", type=model.parse_tags, default={})
    parser.add_argument("--external-managed-tags", type=lambda text: text.split(","), default=[])
    parser.add_argument("--webhook-bind-port", type=int)
    parser.add_argument("--webhook-cert-dir", type=Path)
    parser.add_argument(
        "--auto-mode", dest="product", action="store_const", const=AUTO_MODE, default=CONTROLLER
    )
    flags = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")

    settings = model.Settings(
        flags.product,
        flags.cluster_name,
        flags.aws_vpc_id,
        flags.default_tags,
        flags.external_managed_tags,
    )
    kubernetes = Client(KubeConfig.from_file(flags.kubeconfig), field_manager="controller")
    deployer = Deployer(os.environ["AWS_ENDPOINT_URL"], settings)
    if flags.webhook_bind_port:
        server = webhook.server(flags.webhook_bind_port, flags.webhook_cert_dir)
        Thread(target=server.serve_forever, daemon=True).start()
    loops = [ingress.Reconciler(kubernetes, deployer, settings).run]
    if flags.product is CONTROLLER:
        gateways = gateway.Reconciler(kubernetes, deployer, settings)
        loops += [gateways.run, gateways.follow_configurations]
    for loop in loops:
        Thread(target=loop, daemon=True).start()
    Reconciler(kubernetes, deployer, settings).run()


if __name__ == "__main__":
    main()
