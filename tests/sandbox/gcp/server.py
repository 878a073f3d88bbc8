"""Serves the stand-in for Google Cloud on a loopback port: `python -m sandbox.gcp.server PORT`."""

import logging
import sys
import threading

from flask import Flask, Response, jsonify, request
from werkzeug.serving import make_server

from sandbox.gcp import credentials
from sandbox.gcp.compute import Compute
from sandbox.gcp.errors import ApiError
from sandbox.gcp.store import Resource

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def create_app(origin: str) -> Flask:
    app = Flask(__name__)
    app.register_blueprint(credentials.endpoints)
    compute = Compute(origin)
    turn = threading.Lock()

    @app.route("/compute/v1/<path:path>", methods=METHODS)
    def call(path: str) -> Response:
        _require_token()
        body = _body()
        with turn:
            return jsonify(compute.answer(request.method, path, request.args, body))

    @app.errorhandler(ApiError)
    def refuse(error: ApiError) -> tuple[Resource, int]:
        return error.as_answer(), error.status

    return app


def _require_token() -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise ApiError(401, "required", "Request is missing required authentication credential.")


def _body() -> Resource:
    body = request.get_json(force=True, silent=True) if request.get_data() else {}
    if not isinstance(body, dict):
        raise ApiError(400, "parseError", "Invalid JSON payload received.")
    return body


def main() -> None:
    port = int(sys.argv[1])
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = create_app(f"http://127.0.0.1:{port}")
    make_server("127.0.0.1", port, app, threaded=True).serve_forever()


if __name__ == "__main__":
    main()
