"""Imitates the AWS Load Balancer Controller's webhook.

It sets the controller's class on every new LoadBalancer Service that has no `loadBalancerClass`.
"""

import json
from base64 import b64encode
from pathlib import Path

from flask import Flask, request
from werkzeug.serving import BaseWSGIServer, make_server

from sandbox.lb_controller.product import CONTROLLER

app = Flask(__name__)


def server(port: int, certificates: Path) -> BaseWSGIServer:
    tls = (str(certificates / "tls.crt"), str(certificates / "tls.key"))
    return make_server("127.0.0.1", port, app, threaded=True, ssl_context=tls)


@app.post("/mutate-v1-service")
def _inject_class() -> dict[str, object]:
    review = request.get_json()
    response = {"uid": review["request"]["uid"], "allowed": True}
    spec = review["request"]["object"]["spec"]
    if spec["type"] == "LoadBalancer" and not spec.get("loadBalancerClass"):
        path, value = "/spec/loadBalancerClass", CONTROLLER.service_class
        patch = json.dumps([{"op": "add", "path": path, "value": value}])
        response |= {"patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}
