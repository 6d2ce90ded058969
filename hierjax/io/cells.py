"""The labels that a table's cells hold.

A cell may hold several labels with a sign between them, or a printed list. Several columns may be
the levels of a path, indicators or separate labels. `LabelCells` decides which, from all the cells.
"""

import ast
import collections
import contextlib
import dataclasses
import functools
import itertools
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from hierjax.errors import HierjaxError, check_choice, listing, warn
from hierjax.io.columns import Columns
from hierjax.labels.codes import is_unmistakable
from hierjax.labels.paths import MARKS, normal, quoted, top_of_path, trimmed

# A string may be a path, whose separator is found later. A tuple is a path that is already split.
Label = str | int | tuple[str, ...]
Cell = str | list[str] | list[list[str]]  # JSON, Parquet and data frames have lists too
Items = Sequence["str | Items"]  # a tuple if it was written as one, and else a list
IsNode = Callable[[str], bool]
Value = str | Items  # a cell, after any list that is printed in it was parsed

FORMS = {"levels": "as levels", "indicators": "as indicators", "labels": "as separate labels"}


class Blank(list[Any]):
    """The labels of a row that nobody has coded. A plain empty list says that no class applies."""


class Evidence(NamedTuple):
    """Whether pieces are labels: surely, perhaps if there is an example, or else not."""

    is_sure: bool
    example: Sequence[str] = ()


class LabelCells:
    """Reads the label columns of one table, perhaps in pieces, of which the first sets the form."""

    def __init__(self, columns: Columns) -> None:
        if columns.label_form is not None:
            check_choice("--label_form", columns.label_form, FORMS)
        self._given, self._form = columns, columns.label_form
        self._separator = LabelSeparator(columns.label_separator, self._is_node)
        self._may_warn_of_lists = self._may_warn_of_pairs = self._may_warn_of_fillers = True

    @property
    def columns(self) -> Columns:
        """The given columns, with the `label_separator` and `label_form` that are in use."""
        sign = self._separator.sign
        return dataclasses.replace(self._given, label_separator=sign, label_form=self._form)

    def read(self, rows: Sequence[Sequence[Cell]], places: Sequence[str]) -> list[list[Label]]:
        """Each row's labels, from its cells in the label columns."""
        parse = functools.cache(self._parsed)

        def values_of(cells: Sequence[Any]) -> list[Value]:
            return [parse(cell) if isinstance(cell, str) else cell for cell in cells]

        values = _read_each(values_of, rows, places)
        found = self._labels_in(values, places) if any(map(any, values)) else [[]] * len(rows)
        return [labels or self._no_labels(row) for labels, row in zip(found, values, strict=True)]

    def describe(self) -> str:
        """How the cells were read, in a few words; nothing for the default."""
        return ", ".join(filter(None, [FORMS.get(self._form or ""), self._separator.describe()]))

    def _labels_in(self, values: list[list[Value]], places: Sequence[str]) -> list[list[Label]]:
        has_several_columns = len(values[0]) > 1
        if self._form is None and has_several_columns:
            self._choose_form_of_columns(values, places[0])
        elif self._form is None:
            self._choose_form_of_lists(values, places[0])
        if self._are_indicators():
            return _read_each(self._indicated, values, places)
        if self._form == "levels" and has_several_columns:
            self._separator.choose(values, places, _WITHIN_LEVELS)
            return _read_each(self._in_levels, values, places)
        self._separator.choose(values, places, _BETWEEN_LABELS)
        return _read_each(self._in_cells, values, places)

    def _are_indicators(self) -> bool:
        """A model that learnt from indicators may meet a file with the usual one column."""
        if self._form != "indicators":
            return False
        return [*map(normal, self._given.labels[:2])] not in (["labels"], ["label"])

    def _no_labels(self, cells: list[Value]) -> list[Label]:
        """Of a row without labels: no class if a cell says so, and otherwise `Blank`."""
        is_off = self._are_indicators() and any(normal(cell) not in _UNSET for cell in cells)
        return [] if is_off or not all(map(flattened, cells)) else Blank()

    def _parsed(self, cell: str) -> Value:
        cell = trimmed(cell)
        items = None if self._separator.is_off or self._is_node(cell) else parsed_list(cell)
        return cell if items is None else items

    def _choose_form_of_columns(self, rows: list[list[Value]], place: str) -> None:
        texts = {tuple(";".join(flattened(cell)) for cell in row) for row in rows}
        self._form, is_sure = _form_of_columns(self._given.labels, texts)
        if not is_sure:
            self._report_form(f"the columns {listing(self._given.labels, most=4)}", place)

    def _choose_form_of_lists(self, rows: list[list[Value]], place: str) -> None:
        """A tuple is mostly a path, and a list mostly holds labels."""
        cells = [cell for (cell,) in rows if not isinstance(cell, str)]
        flat = [cell for cell in cells if all(isinstance(item, str) for item in cell)]
        if not (groups := [*dict.fromkeys(tuple(filter(None, flattened(c))) for c in flat if c)]):
            return
        example = max(groups, key=len)
        if any(isinstance(cell, tuple) and cell for cell in flat):
            self._form, is_sure = _form_of_tuples(groups)
            if not is_sure:
                self._report_form(f"the items of tuples such as {example!r:.120}", place)
        elif self._may_warn_of_lists and _lists_seem_paths(groups, self._is_node):
            self._may_warn_of_lists = False
            warn(
                f"from {place} on, the items of lists such as {[*example]!r:.120} are read as "
                "separate labels, but look like paths; say which with --label_form=levels or labels"
            )

    def _report_form(self, subject: str, place: str) -> None:
        warn(
            f"from {place} on, {subject} are read {FORMS[str(self._form)]}; "
            f"--label_form={self._form} confirms that, and the choices are {listing(FORMS)}"
        )

    def _indicated(self, cells: list[Value]) -> list[Label]:
        labels: list[Label] = []
        for name, cell in zip(self._given.labels, cells, strict=True):
            if (value := normal(cell)) in _ON:
                labels.append(trimmed(name))
            elif value not in _OFF:
                raise HierjaxError(
                    f"the column {quoted(name)} has {quoted(str(cell))}, but an indicator is 1 or "
                    "0, true or false, or x or blank; if it is none, say so with --label_form"
                )
        return labels

    def _in_levels(self, cells: list[Value]) -> list[Label]:
        cells = self._without_fillers(cells)
        levels = [self._separator.split(c) if isinstance(c, str) else flattened(c) for c in cells]
        if self._may_warn_of_pairs and sum(sum(map(bool, level)) > 1 for level in levels) > 1:
            self._may_warn_of_pairs = False
            warn(
                f"where two levels both have several values, as in {cells!r:.120}, each goes below "
                "the one that it starts with, or else the one in the same position"
            )
        return [*paths_of(levels)]

    def _without_fillers(self, cells: list[Value]) -> list[Value]:
        """`-` or `NULL` at the end of a path is no class, unless a taxonomy has it."""
        kept = [*cells]
        while kept and (not kept[-1] or self._is_filler(kept[-1])):
            if (filler := kept.pop()) and self._may_warn_of_fillers:
                self._may_warn_of_fillers = False
                warn(f"a level such as {filler!r} in {cells!r:.120} is read as the end of its path")
        return kept

    def _is_filler(self, cell: Value) -> bool:
        return isinstance(cell, str) and cell.lower() in FILLERS and not self._is_node(cell)

    def _in_cells(self, cells: list[Value]) -> list[Label]:
        labels: list[Label] = []
        for cell in cells:
            if isinstance(cell, str):
                labels += filter(None, self._separator.split(cell))
            else:
                labels += _labels_in_list([cell] if self._is_path(cell) else cell)
        return labels

    def _is_path(self, items: Items) -> bool:
        if self._form != "levels" or not all(isinstance(item, str) for item in items):
            return False
        if isinstance(items, tuple):
            return True
        # A model that learnt from levels may meet lists of whole labels.
        names = [*filter(None, flattened(items))]
        are_paths = any(map(top_of_path, names[:2]))
        return not (are_paths or (len(names) > 1 and self._ids.issuperset(map(normal, names))))

    def _is_node(self, text: str) -> bool:
        return bool(self._given.nodes) and normal(text) in self._ids_and_names

    @functools.cached_property
    def _ids(self) -> set[str]:
        return set(map(normal, self._given.nodes))

    @functools.cached_property
    def _ids_and_names(self) -> set[str]:
        return self._ids.union(map(normal, self._given.node_names))


def labels_in_cell(cell: str) -> list[Label]:
    """The labels of a cell that is read by itself: a list, or with semicolons between them."""
    items = parsed_list(cell)
    if items is None:
        return [*pieces(cell, ";")] or Blank()
    return [*_labels_in_list(items)] or (Blank() if flattened(items) else [])


def _read_each(
    read: Callable[[Any], list], rows: Iterable[Any], places: Sequence[str]
) -> list[list]:
    """What is read from each row. An error gets the row's place."""
    found = []
    for row, place in zip(rows, places, strict=True):
        try:
            found.append(read(row))
        except HierjaxError as error:
            raise HierjaxError(f"{place}: {error}") from None
    return found


# Lists in a cell, as Python, JSON, NumPy, R and Postgres print them, or as typed ------------------


_OPENING = re.compile(r"\s*+((?:(?:np\.)?array|frozenset|set|list|c|character)?\(|[\[{])\s*+")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|‘[^‘’]*+’|“[^“”]*+”"""
_STRING = re.compile(rf"(np\.str_\()?[ub]?({_QUOTED})(?(1)\))", re.DOTALL)
_WORD = re.compile(r"(?:[^,;()\[\]{}]|\([^()]*+\))++")
_BETWEEN = re.compile(r"[\s,;]*+")
_NUMBER = re.compile(r"-?\d++(?:\.\d*+)?")
_WRAPPED_NUMBER = re.compile(r"np\.u?int\d+\((-?\d+)\)")
_MISSING = {"None", "null", "NULL", "nan", "NaN", "<NA>", "NA"}
_DEEPEST = 4  # a list of paths, each perhaps within `array(...)`


class _NoListError(Exception):
    """The cell does not go on as a list would."""


def parsed_list(cell: str) -> Items | None:
    """The items of a cell that is a list, with '' for missing ones; None for any other.

    >>> parsed_list("['a' 'b']"), parsed_list('c("a", NA)'), parsed_list("{a,b}")
    (['a', 'b'], ['a', ''], ['a', 'b'])
    >>> parsed_list("[('a', 'b')]"), parsed_list("(none)")
    ([('a', 'b')], None)
    """
    if not _OPENING.match(cell):
        return None
    parser = _ListParser(cell.strip())
    with contextlib.suppress(_NoListError):
        items = parser.items(1)
        if parser.at == len(parser.text):
            return items
    if parser.has_strings:
        raise HierjaxError(
            f"{quoted(cell)} starts as a list of labels, but is cut off or holds something else; "
            "if it is one label, give --label_separator=none"
        )
    return None


def flattened(items: str | Items) -> list[str]:
    """All the strings within nested lists, trimmed."""
    if isinstance(items, str):
        return [trimmed(items)]
    return [string for item in items for string in flattened(item)]


class _ListParser:
    """Parses a printed list. `has_strings` says that it is surely meant as one, even if broken."""

    def __init__(self, text: str) -> None:
        self.text, self.at, self.has_strings = text, 0, False

    def items(self, depth: int) -> Items:
        """The list that opens here."""
        opening = self._take(_OPENING)[1]
        self.has_strings |= self.text.startswith(("'", '"'), self.at) and opening != "("
        items: list = []
        words: list[int] = []  # which items have no quotes
        while not self.text.startswith(_CLOSING[opening[-1]], self.at):
            if _STRING.match(self.text, self.at):
                items.append(self._string())
            elif _OPENING.match(self.text, self.at) and depth < _DEEPEST:
                items.append(self.items(depth + 1))
            else:
                words.append(len(items))
                items.append(self._take(_WORD)[0].strip())
            self._take(_BETWEEN)
        self.at += 1
        if opening.endswith(("array(", "set(", "list(")) and items and 0 not in words:
            is_wrapper = not isinstance(items[0], str) and len(items) - len(words) == 1
            if is_wrapper and all(items[at].startswith("dtype=") for at in words):
                return list(items[0])
        return _resolve_unquoted(opening, items, set(words))

    def _string(self) -> str:
        text = _unescaped(self._take(_STRING)[2])
        if self.text[self.at : self.at + 1].strip() not in ",;)]}":
            self.has_strings |= self.text[self.at] == ":"
            raise _NoListError
        self.has_strings |= self.text.startswith(",", self.at)
        return text

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (match := pattern.match(self.text, self.at)):
            raise _NoListError
        self.at = match.end()
        return match


def _resolve_unquoted(opening: str, items: list, words: set[int]) -> Items:
    """The items, once it is known what those without quotes are."""
    if opening == "character(":
        if items != ["0"]:
            raise _NoListError
        return []
    for at in words:
        items[at] = _WRAPPED_NUMBER.sub(r"\1", items[at])
    if opening == "[" and len(words) == len(items) == 1 and _are_numbers(items[0].split()):
        return [number.removesuffix(".") for number in items[0].split()]
    # Among other bare words, as in `[NA, EU]`, those for a missing value are names too.
    names = {items[at] for at in words if not _are_numbers([items[at]])} - _MISSING
    has_strings = len(words) < len(items) and opening != "{"  # Postgres quotes only where it must
    if names and (has_strings or opening.endswith("(")):
        raise _NoListError
    if any(name.startswith(("'", '"', "...")) for name in names):
        raise _NoListError
    missing = {"NULL"} if names or (opening == "{" and len(words) == len(items)) else _MISSING
    if opening != "c(":
        missing = missing - {"NA"}
    items = ["" if at in words and item in missing else item for at, item in enumerate(items)]
    if opening == "(" and len(words) == len(items) == 1 and items[0]:
        raise _NoListError  # a number in brackets
    return tuple(items) if opening == "(" else items


def _are_numbers(words: list[str]) -> bool:
    return all(map(_NUMBER.fullmatch, words))


def _unescaped(string: str) -> str:
    """The value of a quoted string. A backslash that escapes nothing stays."""
    if "\\" in string:
        for read in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError):
                with warnings.catch_warnings(action="ignore"):
                    value = read(string)
                return value.encode().decode()  # which refuses half a surrogate pair
    return string[1:-1]


# Paths that have a cell, or an item of a list, for each level -------------------------------------


Path = tuple[str, ...]

# `Audio/Video` may well be a child of `Audio`, so a slash does not show that a path is repeated.
_SIGNS = [mark.pattern for name, mark in MARKS.items() if mark.sure or name in ("backslash", "bar")]
_AFTER_PARENT = re.compile(rf"\s*+(?:{'|'.join(_SIGNS)})\s*+(?=\S)")
FILLERS = {"-", "--", "–", "—", "n/a", "#n/a", "null", "nan"}  # what pads a short path
_FLAG = "if the columns are no levels, say so with --label_form"


def _path_of(cells: Sequence[str]) -> Path:
    """The names from the top. A blank cell ends the path, and a cell may repeat those above it."""
    names = [*map(trimmed, cells)]
    while names and not names[-1]:
        names.pop()
    if not all(names):
        raise _blank_above(names[-1])
    return (*names[:1], *map(_own_name, names, names[1:]))


def _labels_in_list(items: Items) -> list[str | Path]:
    """Each item is a label, and a list among them is a path."""
    labels = (trimmed(it) if isinstance(it, str) else _path_of(flattened(it)) for it in items)
    return [label for label in labels if label]


def _blank_above(name: str) -> HierjaxError:
    return HierjaxError(f"the label {quoted(name)} has a blank level above it; {_FLAG}")


def _own_name(parent: str, name: str) -> str:
    repeated = name.startswith(parent) and _AFTER_PARENT.match(name, len(parent))
    return name[repeated.end() :] if repeated else name


def paths_of(levels: Sequence[Sequence[str]]) -> list[Path]:
    """The paths in levels that may have several values, each below one of the level above."""
    if all(len(values) < 2 for values in levels):
        return [*filter(None, [_path_of([values[0] if values else "" for values in levels])])]
    for depth, values in enumerate(levels[1:], 1):
        if any(values) and not any(levels[depth - 1]):
            raise _blank_above(next(filter(None, values)))
    paths: list[list[str]] = []
    open_paths: list[list[str]] = [[]]
    for values in filter(any, levels):
        parents = _parents([path[-1] if path else "" for path in open_paths], values)
        continued = {parent for parent, value in zip(parents, values, strict=True) if value}
        paths += [path for at, path in enumerate(open_paths) if at not in continued]
        pairs = zip(parents, values, strict=True)
        open_paths = [[*open_paths[parent], value] for parent, value in pairs if value]
    return [*dict.fromkeys(map(_path_of, filter(None, paths + open_paths)))]


def _parents(above: list[str], values: Sequence[str]) -> list[int]:
    """For each value, the only one above, the one that it starts with, or the one in its place."""
    if len(above) == 1:
        return [0] * len(values)
    places = {name: at for at, name in enumerate(above)}
    lengths = sorted({*map(len, above)}, reverse=True)
    starts = [
        next((places[value[:end]] for end in lengths if value[:end] in places), -1)
        for value in values
    ]
    if all(start >= 0 for start, value in zip(starts, values, strict=True) if value):
        return starts
    if not any(values[len(above) :]) and len(values) >= len(above):
        return [*range(len(values))]
    raise HierjaxError(
        f"it is not clear which of {quoted('; '.join(above))} is above which of "
        f"{quoted('; '.join(values))}; give one value, or a blank, for each, or {_FLAG}"
    )


# The sign between the labels of a cell ------------------------------------------------------------


# What may stand in for the semicolon. The name of a level too often has a comma or a space in it.
_BETWEEN_LABELS, _WITHIN_LEVELS = "\n|, ", "\n|"

_USUAL, _NONE = ";", "none"
_NEARLY_ALL = 0.9
_NAMES = {"\n": "newline", "|": "bar", ",": "comma", " ": "space", "\t": "tab", ";": "semicolon"}
_SPELLINGS = {name: sign for sign, name in _NAMES.items()} | {r"\n": "\n", r"\t": "\t", "": _NONE}
_IDENTIFIER = re.compile(r"\d|\w[._:]\w")  # within `12`, `GO:0005634` and `cs.LG`


class LabelSeparator:
    """Splits cells into labels, at the sign that was asked for or the one that the cells show.

    Attributes:
        sign: what a model must save to read further files alike; None for nothing.
    """

    def __init__(self, asked: str | None, is_node: IsNode) -> None:
        self.sign = None if asked is None else _SPELLINGS.get(asked, asked)
        self._is_node = is_node
        self._is_undecided = self._may_warn = asked is None

    @property
    def is_off(self) -> bool:
        """Whether each cell is one label, whatever it holds."""
        return self.sign == _NONE

    def split(self, cell: str) -> list[str]:
        """What stands between the signs, blanks included. The name of a node stays whole."""
        sign = self.sign or _USUAL
        if self.is_off or sign not in cell or self._is_node(cell):
            return [cell]
        return [*map(trimmed, cell.split(sign))]

    def describe(self) -> str:
        """How cells are split, in a few words; nothing for the usual semicolon."""
        if self.sign in (None, _USUAL):
            return ""
        return "unsplit" if self.is_off else f"with {self.sign!r} between them"

    def choose(self, rows: Sequence[Sequence[Any]], places: Sequence[str], signs: str) -> None:
        """Chooses among `signs`, once: the first rows that have one decide for the whole file."""
        if not self._may_warn:
            return
        cells: dict[str, str] = {}  # each with its first place
        for row, place in zip(rows, places, strict=True):
            for cell in row:
                if cell and isinstance(cell, str):
                    cells.setdefault(cell, place)
        having = {sign: sum(sign in cell for cell in cells) for sign in _BETWEEN_LABELS + _USUAL}
        labels = dict.fromkeys(label for cell in cells for label in self.split(cell) if label)
        by_sign = {sign: _evidence_from_sign(labels, sign, self._is_node) for sign in signs}
        sign = max(signs, key=lambda sign: (by_sign[sign].is_sure, bool(by_sign[sign].example)))
        is_sure, example = by_sign[sign]
        is_taken = self._is_undecided and is_sure and having[sign] > having[_USUAL]
        if is_taken or (self._is_undecided and any(having[each] for each in "\n|,")):
            self.sign = sign if is_taken else _USUAL
        self._is_undecided &= not (self.sign or having[_USUAL])
        # Beside semicolons, a comma is mostly within a name.
        if is_sure or (example and not (sign == "," and having[_USUAL] > having[sign])):
            self._may_warn = False
            cell = next(c for c in cells if sign in c and all(piece in c for piece in example[:3]))
            _warn_of_sign(sign, cell, cells[cell], is_taken=is_taken)


def asked_sign(label_separator: str | None, path_separator: str | None) -> str | None:
    """The sign that the user's options name. What stands between levels is not guessed to be it."""
    between_levels = _SPELLINGS.get(path_separator or "", path_separator or "").strip()
    if label_separator is None and between_levels in (",", "|", _USUAL):
        return "\n" if between_levels == _USUAL else _USUAL
    return label_separator


def pieces(cell: str, sign: str) -> list[str]:
    """What stands between the signs, without blanks."""
    return [piece for part in cell.split(sign) if (piece := trimmed(part))]


def _evidence_from_sign(cells: Collection[str], sign: str, is_node: IsNode) -> Evidence:
    """Whether a sign stands between the labels of these distinct cells."""
    groups = {cell: pieces(cell, sign) for cell in cells if sign in cell and not is_node(cell)}
    if not (several := [group for group in groups.values() if len(group) > 1]):
        return Evidence(False)
    alone = [[cell] for cell in cells if cell not in groups]
    if sign == " ":
        return _evidence_from_spaces(several, alone, is_node)
    evidence = _evidence_from_pieces(
        [*groups.values(), *alone], is_node, may_be_one_name=sign == ","
    )
    if sign == "|":  # Bars that are left are judged as a path's, and reported then.
        return evidence if evidence.is_sure else Evidence(False)
    if evidence.example:
        return evidence
    # In `Ops, EU > Budget` the comma is within the name of a parent.
    doubtful = [g for g in several if top_of_path(g[0]) or not top_of_path(g[-1])]
    is_likely = sign == "\n" or len(doubtful) > max(1, len(cells) / 2)
    return Evidence(False, doubtful[0] if doubtful and is_likely else ())


def _evidence_from_spaces(
    several: list[list[str]], alone: list[list[str]], is_node: IsNode
) -> Evidence:
    """Spaces are surely between labels only if those are nodes or identifiers, and no words."""
    of_words = [g for g in several if all(word[-1].isalnum() or "://" in word for word in g)]
    if len(of_words) < _NEARLY_ALL * len(several):  # as in `Water: Leak`
        return Evidence(False)
    if not _evidence_from_pieces([*several, *alone], is_node).is_sure:
        return Evidence(False)
    sure = [g for g in several if all(is_node(word) or _IDENTIFIER.search(word) for word in g)]
    if len(sure) >= _NEARLY_ALL * len(several):
        return Evidence(True, sure[0])
    # Names have more words than there are names, but a few tags make many combinations.
    are_tags = len({word for group in several for word in group}) < len(several)
    return Evidence(False, several[0] if are_tags else ())


def _warn_of_sign(sign: str, cell: str, place: str, *, is_taken: bool) -> None:
    name = _NAMES[sign]
    if is_taken:
        warn(
            f"{place}: cells such as {quoted(cell)} are read as several labels; "
            f"--label_separator={name} confirms that, and --label_separator=semicolon turns it off"
        )
    else:
        warn(
            f"{place}: {quoted(cell)} is not split at a {name}; if that stands between labels, "
            f"give --label_separator={name}, and if not, --label_separator=semicolon"
        )


# What the cells as a whole show about how to read them --------------------------------------------


Groups = Collection[Sequence[str]]  # the pieces of each distinct cell, or the cells of each row

_ON = {*"1 1.0 1,0 +1 true t yes y x ✓ ✔ wahr vrai verdadero ja oui".split()}
_UNSET = {"", "nan", "na", "n/a", "#n/a", "null"}
_OFF = {*_UNSET, *"0 0.0 0,0 -1 -1.0 - false f no n falsch faux falso nein non".split()}

_LEVEL = re.compile(r"level|lvl|tier|depth|^sub|parent|^l[\W_]?\d+$", re.IGNORECASE)
_NUMBERED_LABEL = re.compile(r"(?:label|tag|topic|keyword|subject|code)s?[\W_]*\d+", re.IGNORECASE)
_LISTS_TO_SHOW_A_TREE = 5


def _evidence_from_pieces(
    groups: Groups, is_node: IsNode, *, may_be_one_name: bool = False
) -> Evidence:
    """Whether the pieces of cells are several labels, and not one path or one name.

    The main clue is position. A piece of a name or a path keeps its place, but a label comes now
    first, now later, and now alone.
    """
    positions, neighbours = collections.defaultdict(set), collections.defaultdict(set)
    for group in groups:
        for position, piece in enumerate(group):
            before = group[position - 1] if position else ""
            if piece != before:  # A child may be named like its parent.
                positions[_top_name(piece)].add(position)
                neighbours[piece].add(before)

    def is_label(piece: str) -> bool:
        if is_node(piece) or is_unmistakable(piece) or "://" in piece:
            return True
        is_whole_path = not may_be_one_name and top_of_path(piece) is not None
        return is_whole_path or len(positions[_top_name(piece)]) > 1

    several = [group for group in groups if len(group) > 1]
    later = [is_label(piece) for group in several for piece in group[1:]]
    # The start of a name, as in `Health, Beauty`, is mostly seen nowhere else.
    tops = collections.Counter(top for g in groups for top in {*map(_top_name, g)})
    first = [is_label(group[0]) or tops[_top_name(group[0])] > 1 for group in several]
    if sum(later) > len(later) / 2 and (not may_be_one_name or sum(first) >= len(first) / 2):
        return Evidence(True, several[0])
    loose = [g for g in several if any(is_label(p) or len(neighbours[p]) > 1 for p in g[1:])]
    return Evidence(False, loose[0] if len(loose) > len(several) / 4 else ())


def _form_of_tuples(groups: Groups) -> tuple[str, bool]:
    """Whether tuples hold `levels` or `labels`, and whether surely."""
    tops = [group[0] for group in groups if len(group) > 1]
    if tops and _evidence_from_pieces(groups, lambda _: False).is_sure:
        return "labels", False
    return "levels", not tops or len(set(tops)) < len(tops)


def _lists_seem_paths(groups: Groups, is_node: IsNode) -> bool:
    """Whether the items of many lists follow each other as in a tree."""
    several = [group for group in groups if len(group) > 1]
    if len(several) < _LISTS_TO_SHOW_A_TREE or len({g[0] for g in several}) == len(several):
        return False
    # A list that spells out its ancestors, as in `['A', 'A: B']`, has whole labels.
    return not _evidence_from_pieces(groups, is_node).example


def _form_of_columns(names: Sequence[str], rows: Groups) -> tuple[str, bool]:
    """What several label columns are, from their names and distinct rows, and whether surely."""
    if sum(bool(_LEVEL.search(name)) for name in names) >= max(len(names) - 1, 2):
        return "levels", True
    filled = [normal(cell) for row in rows for cell in row if cell]
    if sum(cell in _ON or cell in _OFF for cell in filled) >= 0.9 * len(filled):
        return "indicators", False
    links = {
        (depth, parent, child)
        for row in rows
        for depth, (parent, child) in enumerate(itertools.pairwise(row))
        if child and not (parent and normal(child).startswith(normal(parent)))
    }
    firsts = {_top_name(row[0]) for row in rows if row[0]}
    # Classes are often numbered afresh at each level.
    moved = sum(_top_name(child) in firsts and not child.isdecimal() for _, _, child in links)
    if moved > len(links) / 2:
        return "labels", False
    if links and all(map(_NUMBERED_LABEL.fullmatch, names)):
        has_one_parent = len({(depth, child) for depth, _, child in links}) == len(links)
        branches = len({(depth, parent) for depth, parent, _ in links}) < len(links)
        return "levels" if has_one_parent and branches and not moved else "labels", False
    return "levels", moved <= len(links) / 5


def _top_name(label: str) -> str:
    """The normal form of the first name on a label's path."""
    return top_of_path(label) or normal(label)


# The column `Anomaly` of NASA's ASRS reports ------------------------------------------------------

# The export joins a major and a minor class with a mere space, so the majors must be known.
_MAJORS = (
    "Aircraft Equipment Problem",
    "Airspace Violation",
    "ATC Issue",
    "Conflict",
    "Deviation - Altitude",
    "Deviation - Speed",
    "Deviation - Track / Heading",
    "Deviation / Discrepancy - Procedural",
    "Flight Deck / Cabin / Aircraft Event",
    "Ground Event / Encounter",
    "Ground Excursion",
    "Ground Incursion",
    "Inflight Event / Encounter",
    "No Specific Anomaly Occurred",
    "Other",
)
_RENAMED = {"Deviation - Procedural": "Deviation / Discrepancy - Procedural"}
_MAJOR_SPELLINGS = {name.casefold(): _RENAMED.get(name, name) for name in (*_MAJORS, *_RENAMED)}
_ANOMALY = re.compile(rf"({'|'.join(map(re.escape, _MAJOR_SPELLINGS))})(?::? (.*))?", re.IGNORECASE)
# Commas are exported as semicolons, which also separate the labels.
_LOST_COMMA = re.compile(r"(Ground Conflict); ?(?=Critical|Less Severe)", re.IGNORECASE)


def are_anomalies(cells: Sequence[object]) -> bool:
    """Whether most cells start with a major class, as when an export was saved in another form."""
    filled = [cell for cell in cells if cell]
    starts = (isinstance(cell, str) and _ANOMALY.match(cell) for cell in filled)
    return 2 * sum(map(bool, starts)) > len(filled)


def split_anomalies(cell: str) -> list[Label]:
    """The (major, minor) paths in a cell. What follows `Other` is free text, even semicolons."""
    return [] if cell.strip() == "[]" else [*_anomalies(cell)] or Blank()


@functools.lru_cache(maxsize=1 << 13)  # Most cells recur.
def _anomalies(cell: str) -> tuple[Label, ...]:
    labels: list[Label] = []
    cell = " ".join(cell.replace("–", "-").split())  # word processors make dashes of hyphens
    for piece in _LOST_COMMA.sub(r"\1, ", cell).split(";"):
        if match := _ANOMALY.fullmatch(piece.strip()):
            major, minor = _MAJOR_SPELLINGS[match[1].casefold()], match[2]
            labels.append((major, minor) if minor and major != "Other" else (major,))
        elif piece.strip() and labels[-1:] != [("Other",)]:
            labels.append(piece.strip())
    return tuple(labels)
