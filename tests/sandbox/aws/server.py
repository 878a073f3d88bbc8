"""Serves the mended moto on a loopback port: `python -m sandbox.aws.server PORT`."""

import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

# moto reads these as it is imported.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
os.environ["MOTO_DISABLE_GLOBAL_CORS"] = "true"

from moto import backends
from moto.core import responses
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wsgi import get_input_stream

# Importing the mends applies them. Those of health go on top of the others.
from sandbox.aws import faults, mend_access, mend_classic, mend_v2, zone  # noqa: F401

# isort: split
from sandbox.aws import mend_health  # noqa: F401


class OneAtATime:
    """moto's models take no locks, so calls take turns. A slow client holds up nobody."""

    def __init__(self) -> None:
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._turn = threading.Lock()

    def __call__(self, environ: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        environ["wsgi.input"] = io.BytesIO(get_input_stream(environ).read())
        app = faults.app if environ["PATH_INFO"].startswith(faults.PATH_PREFIX) else self._moto
        with self._turn:
            return list(app(environ, respond))


def _remember_constant_answers() -> None:
    """On every call moto lists its own folders and inspects a class: two fifths of its time."""
    for module, name in (
        (backends, "list_of_moto_modules"),
        (responses, "method_names_from_class"),
    ):
        setattr(module, name, _remembered(getattr(module, name)))


def _remembered(function: Callable[..., Iterable[str]]) -> Callable[..., frozenset[str]]:
    return cache(lambda *arguments: frozenset(function(*arguments)))


def main() -> None:
    _remember_constant_answers()
    faults.app.register_blueprint(zone.endpoints, url_prefix=f"{faults.PATH_PREFIX}zone")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    make_server("127.0.0.1", int(sys.argv[1]), OneAtATime(), threaded=True).serve_forever()


if __name__ == "__main__":
    main()
