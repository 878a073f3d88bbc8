"""Filters and paginates the list responses of the Compute API's stand-in."""

import base64
import re
from collections.abc import Mapping

from sandbox.gcp.errors import invalid
from sandbox.gcp.store import Resource

MAX_RESULTS = 500


def page(resources: list[Resource], query: Mapping[str, str]) -> Resource:
    """Return the `items` and `nextPageToken` of resources that are sorted by name."""
    size = _size(query.get("maxResults", "0"))
    after = _last_name(query.get("pageToken", ""))
    left = [each for each in _filtered(resources, query.get("filter", "")) if each["name"] > after]
    answer: Resource = {"items": left[:size]} if left else {}
    if len(left) > size:
        answer["nextPageToken"] = base64.b64encode(left[size - 1]["name"].encode()).decode()
    return answer


def _size(text: str) -> int:
    if not text.isdecimal() or int(text) > MAX_RESULTS:
        raise invalid("maxResults", text, f"Must be between 0 and {MAX_RESULTS}")
    return int(text) or MAX_RESULTS


def _last_name(token: str) -> str:
    try:
        return base64.b64decode(token, validate=True).decode()
    except ValueError:
        raise invalid("pageToken", token, "Supplied page token is invalid.") from None


def _filtered(resources: list[Resource], expression: str) -> list[Resource]:
    """Apply a list filter. Only the cloud provider's form, `FIELD eq PATTERN`, is supported."""
    if not expression:
        return resources
    try:
        field, pattern = expression.split(" eq ")
        matches = re.compile(pattern).fullmatch
    except (ValueError, re.error):
        raise invalid("filter", expression, "Invalid list filter expression.") from None
    return [each for each in resources if matches(str(each.get(field, "")))]
