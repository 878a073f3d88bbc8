"""What the sandbox reports as a message instead of a traceback."""

from toolchain.errors import ToolError


class SandboxError(ToolError):
    """A part of the sandbox did not do as expected."""
