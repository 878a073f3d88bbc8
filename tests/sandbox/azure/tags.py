"""Implements Azure's rules for tags.

Keys are case-insensitive and keep their first spelling. Values are case-sensitive.
"""

from collections.abc import Mapping

from sandbox.azure.errors import ArmError, invalid_content

MAX_TAGS = 50
MAX_KEY = 512
MAX_VALUE = 256
FORBIDDEN = "<>%&\\?/"


def patched(current: Mapping[str, str], operation: object, given: object) -> dict[str, str]:
    """Return the tags after one operation of the Tags API."""
    named = _parse(given)
    match str(operation).lower():
        case "merge":
            return _merged(current, named)
        case "replace":
            return _merged({}, named)
        case "delete":
            # A key with no value always removes the tag. A key with a value removes the tag only if
            # the value matches.
            doomed = {key.lower(): value for key, value in named.items()}
            return {k: v for k, v in current.items() if doomed.get(k.lower()) not in ("", v)}
    raise invalid_content("the operation must be Merge, Replace or Delete")


def _merged(current: Mapping[str, str], named: Mapping[str, str]) -> dict[str, str]:
    tags = dict(current)
    spellings = {key.lower(): key for key in current}
    for key, value in named.items():
        _check(key, value)
        tags[spellings.setdefault(key.lower(), key)] = value
    if len(tags) > MAX_TAGS:
        message = f"Too many tags: {len(tags)}. The maximum number allowed is {MAX_TAGS}."
        raise ArmError(400, "InvalidTagCount", message)
    return tags


def _parse(given: object) -> dict[str, str]:
    if not isinstance(given, dict) or not all(isinstance(v, str | None) for v in given.values()):
        raise invalid_content("tags must map names to strings")
    return {key: value or "" for key, value in given.items()}


def _check(key: str, value: str) -> None:
    if not key.strip():
        raise ArmError(400, "InvalidTagName", "A tag name must not be empty or only whitespace.")
    if any(character in FORBIDDEN or character < " " for character in key):
        message = f"The tag name '{key}' has reserved characters '{FORBIDDEN}' or control ones."
        raise ArmError(400, "InvalidTagNameCharacters", message)
    if len(key) > MAX_KEY:
        message = f"The tag name '{key}' is longer than {MAX_KEY} characters."
        raise ArmError(400, "InvalidTagNameLength", message)
    if len(value) > MAX_VALUE:
        message = f"The value of the tag '{key}' is longer than {MAX_VALUE} characters."
        raise ArmError(400, "InvalidTagValueLength", message)
