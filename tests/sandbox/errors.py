"""Defines the sandbox's error, which is printed as a message instead of a traceback."""

from toolchain.errors import ToolError


class SandboxError(ToolError):
    """A component of the sandbox did not behave as expected."""
