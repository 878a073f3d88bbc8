"""Serves the stand-in for Azure.

Usage: `python -m sandbox.azure.server ARM_PORT LOGIN_PORT CERTIFICATE KEY`.
"""

import logging
import ssl
import sys
import threading

from flask import Blueprint, Flask
from werkzeug.serving import BaseWSGIServer, make_server

from sandbox.azure import arm, login


def _server(port: str, *blueprints: Blueprint) -> BaseWSGIServer:
    app = Flask(__name__, static_folder=None)
    for blueprint in blueprints:
        app.register_blueprint(blueprint)
    return make_server("127.0.0.1", int(port), app, threaded=True)


def main() -> None:
    arm_port, login_port, certificate, key = sys.argv[1:]
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    authority = _server(login_port, login.current)
    # Do each TLS handshake in the connection's thread, so that a silent client blocks no others.
    authority.socket = tls.wrap_socket(
        authority.socket, server_side=True, do_handshake_on_connect=False
    )
    authority.ssl_context = tls
    threading.Thread(target=authority.serve_forever, daemon=True).start()
    _server(arm_port, arm.endpoints, login.older).serve_forever()


if __name__ == "__main__":
    main()
