"""Implements setLabels for forwarding rules, with its validation and its fingerprint check.

To let tests cause a late failure, a request with the label key `fails-later` is accepted, and its
operation then fails.
"""

import base64
import hashlib
import json
import unicodedata
from collections.abc import Callable

from sandbox.gcp.errors import ApiError, invalid
from sandbox.gcp.store import Collection, Resource, Store

FAILS_LATER = "fails-later"
MAX_LABELS = 64
MAX_LENGTH = 63
ALLOWED = "can only contain lowercase letters, numeric characters, underscores and dashes"


def accept(
    store: Store, collection: Collection, rule: Resource, body: Resource
) -> Callable[[], None]:
    """Check a setLabels request, and return the work that its operation has to do."""
    wanted = _validated(body.get("labels") or {})
    fingerprint = body.get("labelFingerprint")
    _check_fingerprint(rule, fingerprint)

    def work() -> None:
        # The rule may have been deleted, recreated or labelled since.
        current = store.get(collection, rule["id"])
        _check_fingerprint(current, fingerprint)
        if FAILS_LATER in wanted:
            raise ApiError(400, "invalid", f"The label '{FAILS_LATER}' could not be set.")
        replace(current, wanted)

    return work


def replace(rule: Resource, labels: dict[str, str]) -> None:
    rule.pop("labels", None)
    if labels:
        rule["labels"] = labels
    # The fingerprint hashes only the labels. So it does not change if an unlabelled rule is deleted
    # and recreated.
    digest = hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).digest()
    rule["labelFingerprint"] = base64.urlsafe_b64encode(digest[:8]).decode()


def _check_fingerprint(rule: Resource, fingerprint: object) -> None:
    if fingerprint != rule["labelFingerprint"]:
        message = "Labels fingerprint either invalid or resource labels have changed"
        raise ApiError(412, "conditionNotMet", message)


def _validated(labels: object) -> dict[str, str]:
    if not isinstance(labels, dict) or len(labels) > MAX_LABELS:
        raise invalid("labels", "", f"Must be a map of at most {MAX_LABELS} labels.")
    for key, value in labels.items():
        if not (key and _is_letter(key[0]) and _is_valid(key)):
            rule = f"The key must start with a lowercase character, {ALLOWED}"
            raise _violation(f"key '{key}'", rule)
        if not (isinstance(value, str) and _is_valid(value)):
            raise _violation(f"value '{value}'", f"The value {ALLOWED}")
    return labels


def _violation(what: str, rule: str) -> ApiError:
    length = f"It can be at most {MAX_LENGTH} characters long."
    return invalid("labels", "", f"Label {what} violates format constraints. {rule}. {length}")


def _is_valid(text: str) -> bool:
    return len(text) <= MAX_LENGTH and all(
        _is_letter(each) or each in "_-" or unicodedata.category(each).startswith("N")
        for each in text
    )


def _is_letter(character: str) -> bool:
    """Return whether the character is a lowercase letter, or a letter that has no case."""
    return unicodedata.category(character) in ("Ll", "Lo")
