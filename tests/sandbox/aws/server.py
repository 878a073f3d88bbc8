"""Serves the patched moto on a loopback port: `python -m sandbox.aws.server PORT`."""

import gc
import io
import os
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from botocore.loaders import JSONFileLoader
from werkzeug.test import run_wsgi_app

# moto reads these as it is imported.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
os.environ["MOTO_DISABLE_GLOBAL_CORS"] = "true"


class Handler(BaseHTTPRequestHandler):
    """Passes HTTP requests to the WSGI application.

    Unlike Werkzeug's server, it keeps connections open, which halves the cost of a call.
    """

    protocol_version = "HTTP/1.1"
    # Buffer the output, so that a response's headers and body are sent in one packet.
    wbufsize = -1
    disable_nagle_algorithm = True
    server: "Server"

    def answer(self) -> None:
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        environ = {
            **{f"HTTP_{k.upper().replace('-', '_')}": v for k, v in self.headers.items()},
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(path),
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.input": io.BytesIO(body),
            "wsgi.url_scheme": "http",
        }
        # moto is not thread-safe, so only one call runs at a time. The lock is not held during
        # network I/O, so a slow client does not block the others.
        with self.server.turn:
            chunks, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
        content = b"".join(chunks)
        headers["Content-Length"] = str(len(content))
        self.send_response_only(int(status.split()[0]))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_DELETE = do_GET = do_POST = do_PUT = answer  # noqa: N815


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, app: Any) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.app = app
        self.turn = threading.Lock()


def mended_moto() -> Any:
    """Import and patch moto. Return a WSGI application for it and the `/sandbox/` endpoints."""
    # Cache the API descriptions. Otherwise moto would parse EC2's large one several times.
    JSONFileLoader.load_file = staticmethod(cache(JSONFileLoader().load_file))

    from moto.utilities import utils

    # Skip the long lists of the instance types that each zone offers. No test needs them.
    load = utils.load_resource
    utils.load_resource = lambda resource: [] if "_offerings" in resource else load(resource)

    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    # Importing a `mend_*` module applies its patches. `mend_health` wraps methods that the others
    # patch, so it has to be imported after them.
    from sandbox.aws import faults, leftovers, mend_access, mend_classic, mend_v2, zone  # noqa: F401

    # isort: split
    from sandbox.aws import mend_health, shortcuts  # noqa: F401

    faults.app.register_blueprint(zone.endpoints, url_prefix=f"{faults.PATH_PREFIX}zone")
    faults.app.register_blueprint(leftovers.endpoints, url_prefix=f"{faults.PATH_PREFIX}namespaces")
    moto = DomainDispatcherApplication(create_backend_app)

    def dispatch(environ: dict[str, Any], respond: Any) -> Any:
        is_ours = environ["PATH_INFO"].startswith(faults.PATH_PREFIX)
        return (faults.app if is_ours else moto)(environ, respond)

    return dispatch


def main() -> None:
    # Collect garbage less often. moto loads millions of long-lived objects, which Python would
    # otherwise scan repeatedly.
    gc.set_threshold(200_000)
    Server(int(sys.argv[1]), mended_moto()).serve_forever()


if __name__ == "__main__":
    main()
