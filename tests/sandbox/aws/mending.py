"""Helpers for the `mend_*` modules: a decorator that patches moto, and AWS's request limits."""

import unicodedata
from collections.abc import Callable, Mapping, Sized
from functools import partialmethod
from typing import Any

from moto.core.exceptions import ServiceException

MAX_TAGS = 50
MAX_KEY_LENGTH = 128
MAX_VALUE_LENGTH = 256
MAX_RESOURCES_PER_CALL = 20

Method = Callable[..., Any]
TagList = list[dict[str, str]]


def mend(owner: type, name: str) -> Callable[[Method], None]:
    """Return a decorator that replaces the method `name` of the class `owner`.

    The replacement is called with `self`, the original method, and then the call's arguments.
    """

    def replace(replacement: Method) -> None:
        setattr(owner, name, partialmethod(replacement, getattr(owner, name)))

    return replace


def check_batch(resources: Sized) -> None:
    if len(resources) > MAX_RESOURCES_PER_CALL:
        raise invalid(f"at most {MAX_RESOURCES_PER_CALL} resources can be described at a time")


def with_tags(existing: Mapping[str, str], added: TagList | None) -> dict[str, str]:
    """Return a resource's tags with `added` merged in.

    If any tag is invalid, raise the error that AWS would raise. As in AWS, no tag is then written.
    """
    new = {tag["Key"]: tag.get("Value") or "" for tag in added or []}
    if len(new) < len(added or []):
        raise ServiceException("DuplicateTagKeys", "A tag key was specified more than once")
    for key, value in new.items():
        if not (key and _is_tag_text(key, MAX_KEY_LENGTH)):
            raise invalid(f"tag key {key!r} fails to satisfy its length or pattern")
        if not _is_tag_text(value, MAX_VALUE_LENGTH):
            raise invalid(f"tag value {value!r} fails to satisfy its length or pattern")
    tags = {**existing, **new}
    # Unlike AWS, this lets anyone write `aws:*` keys, so that a test can imitate AWS's own tags.
    if sum(not key.startswith("aws:") for key in tags) > MAX_TAGS:
        raise ServiceException("TooManyTags", f"A resource can have at most {MAX_TAGS} tags")
    return tags


def invalid(message: str) -> ServiceException:
    return ServiceException("ValidationError", message)


def _is_tag_text(text: str, max_length: int) -> bool:
    return len(text) <= max_length and all(
        character in "_.:/=+-@" or unicodedata.category(character)[0] in "LNZ" for character in text
    )
