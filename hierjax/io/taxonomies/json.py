"""Taxonomies in JSON: nested objects and lists, or lists of records or of paths.

Nothing is lost in parsing: a repeated key is an error, and numbers keep their spelling.
"""

import collections
import json
import re
from typing import Any, NamedTuple

from hierjax import limits
from hierjax.errors import HierjaxError, listing, warn
from hierjax.io.tables.json import decode_all, unique_keys
from hierjax.io.taxonomies.builder import Builder, check_count, check_depth, is_root
from hierjax.io.taxonomies.lines import path_sign, read_paths
from hierjax.io.taxonomies.table import IDS, NAMES, PARENTS, plain_heading, read_node_table

_COMMENTS = r"(?:\s++|(?://|#).*+|/\*(?s:.*?)\*/)*+"
_CHILDREN = ("children", "subcategories", "subclasses", "narrower", "subcategory", "nodes", "items")
_WRAPPERS = {"taxonomy", "hierarchy", "tree", "categories", "classes", "labels", "data", *_CHILDREN}
_NOTES = {"version", "description", "title", "language", "date", "meta", "metadata"}


def looks_like_json(text: str) -> bool:
    """Whether the text starts as an object or a list does, after any comments."""
    return bool(re.match(_COMMENTS + r"""(\{\s*+["'}]|\[\s*+["'{\[\]])""", text))


def parse_json(text: str, path: str) -> Any:
    """The file's value, or a list of those on its lines. Numbers stay as they are written."""
    decoder = json.JSONDecoder(object_pairs_hook=unique_keys, parse_int=str, parse_float=str)
    try:
        values = decode_all(text, decoder, re.compile(_COMMENTS))
    except json.JSONDecodeError as error:
        raise HierjaxError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:  # a repeated key
        raise HierjaxError(f"{path}: {error}; merge the two") from None
    except RecursionError:
        raise HierjaxError(
            f"{path}: brackets are nested deeper than the limit of {limits.DEPTH} levels"
        ) from None
    return values[0] if len(values) == 1 else values


class _Entry(NamedTuple):
    parent: int | None  # its place among the entries
    name: str
    id: str = ""


def read_nested(value: Any, path: str, form: str | None) -> Builder:
    """Reads nested objects and lists, or a list of records, of pairs or of paths."""
    value = _unwrapped(value)
    if isinstance(value, list) and value:
        check_count(len(value), path)
        if all(isinstance(item, str) for item in value):
            lines = dict(enumerate(value, 1))
            return read_paths(lines, path_sign(value), path)
        if all(isinstance(item, dict) and not _field(item, _CHILDREN) for item in value) and any(
            _field(item, PARENTS) for item in value
        ):
            return _from_records(value, path)
    entries = _entries(value, path)
    has_ids = all(entry.id for entry in entries)
    is_by_name = not has_ids and _is_by_name(value, entries, path, form)
    builder = Builder(
        path, "JSON that lists each parent's children" if is_by_name else "nested JSON"
    )
    ids: list[str] = []
    for entry in entries:
        parent = None if entry.parent is None else ids[entry.parent]
        if has_ids or is_by_name:
            ids.append(entry.id if has_ids else entry.name)
            builder.add(parent, ids[-1], entry.name)
        else:
            ids.append(builder.add_by_path(parent, entry.name))
        builder.aliases[entry.id or ids[-1]].add(ids[-1])
    return builder


def _unwrapped(value: Any) -> Any:
    """What stands under a key such as `categories`, if beside it there are only notes."""
    if isinstance(value, dict) and not _is_record(value):
        keys = [key for key in value if key not in _NOTES]
        if len(keys) == 1 and keys[0] in _WRAPPERS and isinstance(value[keys[0]], dict | list):
            return value[keys[0]]
    return value


def _is_by_name(value: Any, entries: list[_Entry], path: str, form: str | None) -> bool:
    """Whether a name is one node wherever it stands, as in a map from parents to children."""
    if form is not None:
        return form in ("children", "edges")
    if not isinstance(value, dict) or _is_record(value):
        return False
    if any(it.parent is not None and entries[it.parent].parent is not None for it in entries):
        return False
    below = collections.Counter(
        it.name for it in entries if it.parent is not None and it.name != entries[it.parent].name
    )
    if below.keys() & value.keys() or any(map(is_root, value)):
        return True
    if shared := [name for name, count in below.items() if count > 1]:
        warn(
            f"{path}: under each of its parents, each of these is a node of its own: "
            f"{listing(shared)}; give --hierarchy_format=children to make it one, or paths if not"
        )
    return False


def _entries(value: Any, path: str) -> list[_Entry]:
    """The nodes in the file's order."""
    entries: list[_Entry] = []
    waiting: list[tuple[int | None, int, str | None, Any]] = [(None, 1, None, value)]
    while waiting:
        parent, depth, key, item = waiting.pop()
        place = path if parent is None else f"{path}, under {entries[parent].name[:60]!r}"
        check_count(len(entries) + (len(item) if isinstance(item, list | dict) else 0), path)
        if key is None and isinstance(item, list):
            if any(isinstance(member, list) for member in item):
                raise HierjaxError(f"{place}: a list holds lists; give each the name of a parent")
            waiting += [(parent, depth, None, member) for member in reversed(item)]
        elif key is None and isinstance(item, dict) and not _is_record(item):
            waiting += [(parent, depth, *member) for member in reversed(item.items())]
        elif key is not None or item is not None:
            check_depth(depth - 1, path)
            name, node, children = _node(key, item, place)
            entries.append(_Entry(parent, name, node))
            waiting.append((len(entries) - 1, depth + 1, None, children))
    return entries


def _node(key: str | None, item: Any, place: str) -> tuple[str, str, Any]:
    """The name, any id and the children of a name, of a record, or of a key with its value."""
    if isinstance(item, dict) and (_is_record(item) or _field(item, _CHILDREN[:1])):
        node, name = (_text(item.get(_field(item, keys)), place) for keys in (IDS, NAMES))
        node = node or (key if key and name else "")
        found = name or key or node, node, item.get(_children_key(item))
    elif key is None:
        found = _text(item, place), "", None
    elif isinstance(item, dict | list | None) or item == "":
        found = key.strip(), "", item or None
    else:
        raise HierjaxError(
            f"{place}: {key!r:.60} has the value {item!r:.60}, where a list of its children belongs"
        )
    if not found[0]:
        raise HierjaxError(f"{place}: a node has no name")
    return found


def _from_records(records: list[dict[str, Any]], path: str) -> Builder:
    """Records that name their parents, as a table with a row for each parent."""
    known = {*IDS, *NAMES, *PARENTS, "child"}
    keys = [*{key: 0 for record in records for key in record if plain_heading(key) in known}]
    above = _field(dict.fromkeys(keys), PARENTS)
    rows = []
    for number, record in enumerate(records, 1):
        parents, place = record.get(above), f"{path}, record {number}"
        for parent in (parents or [None]) if isinstance(parents, list) else [parents]:
            cells = [_text(parent if key == above else record.get(key), place) for key in keys]
            rows.append((place, cells))
    return read_node_table(keys, rows, Builder(path, "JSON records"))


def _is_record(item: dict[str, Any]) -> bool:
    return any(isinstance(item.get(_field(item, keys)), str) for keys in (IDS, NAMES))


def _children_key(record: dict[str, Any]) -> str:
    """A usual key, or else one that holds further records."""
    holders = (
        key
        for key, value in record.items()
        if isinstance(value, list) and value and isinstance(value[0], dict) and _is_record(value[0])
    )
    return _field(record, _CHILDREN) or next(holders, "")


def _field(record: dict[str, Any], headings: tuple[str, ...]) -> str:
    """The record's key for the likeliest of the headings, or ""."""
    keys = {plain_heading(key): key for key in record}
    return next((keys[heading] for heading in headings if heading in keys), "")


def _text(value: Any, place: str) -> str:
    if isinstance(value, bool | dict | list):
        raise HierjaxError(f"{place}: expected a name, but found a {type(value).__name__}")
    return "" if value is None else str(value).strip()
