"""Defines `ToolError`, which the tools print as a message instead of a traceback."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class ToolError(Exception):
    """Something failed, and the message says what to do about it."""


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
