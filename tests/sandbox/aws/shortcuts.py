"""Speeds moto up by avoiding work that it repeats on every call.

No response changes. Importing the module applies the patches.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import xmltodict
from moto import backends
from moto.core import responses, serialize
from moto.core.serialize import AttributePickerContext, XFormedAttributePicker
from moto.ec2.models.core import TaggedEC2Resource

from sandbox.aws.mending import Method, mend

_attribute_names: dict[object, tuple[str, ...]] = {}


def _remembered(function: Callable[..., Iterable[str]]) -> Callable[..., frozenset[str]]:
    return cache(lambda *arguments: frozenset(function(*arguments)))


for module, name, remember in (
    (backends, "list_of_moto_modules", _remembered),
    (responses, "method_names_from_class", _remembered),
    (serialize, "parse_to_aware_datetime", cache),
    (xmltodict, "_validate_name", cache),
):
    setattr(module, name, remember(getattr(module, name)))


@mend(XFormedAttributePicker, "get_possible_keys")
def _once_for_each_field(
    self: XFormedAttributePicker, original: Method, context: AttributePickerContext
) -> tuple[str, ...]:
    # Cache the attribute names that moto tries when it looks up a response field on a model.
    field = type(context.obj), context.key, context.shape, getattr(context.shape, "parent", None)
    if field not in _attribute_names:
        _attribute_names[field] = tuple(dict.fromkeys(original(self, context)))
    return _attribute_names[field]


@mend(TaggedEC2Resource, "get_tags")
def _by_its_id(self: Any, _: Method) -> list[dict[str, str]]:
    # Look the tags up by ID. For each resource in a response, the original method matches a pattern
    # against every tag in the account.
    tags = self.ec2_backend.tags.get(self.id, {})
    return [{"key": key, "value": value} for key, value in tags.items()]
