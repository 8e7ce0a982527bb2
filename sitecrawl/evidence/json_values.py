"""Telling a JSON file that has changed from one that only states how long it took to make."""

import json
from typing import Any


def differing_fields(before: bytes, after: bytes) -> set[str] | None:
    """Return the paths, such as "meta.took", of the single values in which two files differ.

    Return None if they differ in anything else, such as a list of rows, or if either is no JSON.
    """
    try:
        old_fields = _fields(json.loads(before))
        new_fields = _fields(json.loads(after))
    except (ValueError, RecursionError):
        return None
    if old_fields.keys() != new_fields.keys():
        return None

    differing = {path for path, value in old_fields.items() if new_fields[path] != value}
    has_lists = any(
        isinstance(fields[path], list) for fields in (old_fields, new_fields) for path in differing
    )
    return None if has_lists else differing


def _fields(value: Any, path: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {path: value}
    fields = {}
    for name, inner in value.items():
        fields.update(_fields(inner, f"{path}.{name}" if path else name))
    return fields
