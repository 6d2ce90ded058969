"""The one exception family, the one kind of warning, and the wording of their messages."""

import difflib
import heapq
import itertools
import numbers
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any

# Controls, line separators, lone surrogates, and what overrides the direction of what follows.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")

_LONGEST_VALUE, _LONGEST_MESSAGE = 200, 2000  # in characters
_LONG_QUOTATION = re.compile(rf"(?<![\w\\])'(?:[^'\\]|\\.){{{_LONGEST_VALUE},}}+'")
_NAMES_TO_SIFT, _NAMES_TO_COMPARE = 200_000, 200


class HierjaxError(ValueError):
    """Bad input. The message names the place and the cause."""

    def __str__(self) -> str:
        return as_message(super().__str__())


class HierjaxWarning(UserWarning):
    """Input that was used, but perhaps not as its author meant."""


def check_choice(name: str, value: object, allowed: Iterable[str]) -> None:
    """Raises unless the parameter `name` has one of the allowed values."""
    allowed = list(allowed)
    if value not in allowed:
        raise HierjaxError(f"{name} must be one of {listing(allowed, most=40)}; got {value!r}")


def warn(message: str) -> None:
    """Reports something about the input that its author should know, at the caller's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("hierjax."):
        frame, level = frame.f_back, level + 1
    warnings.warn(as_message(message), HierjaxWarning, stacklevel=level)


def listing(names: Iterable[object], *, most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    names = list(names)
    shown = ", ".join(shortened(repr(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause that offers the known name nearest to a wrong one, or nothing.

    difflib is slow, and worse than linear in a name's length. So it sees only short names, and only
    those that have most pairs of letters in common. Of very many, the later ones are left out.
    """
    if len(name) > _LONGEST_VALUE:
        return ""
    pairs = {*itertools.pairwise(name)}

    def likeness(other: str) -> float:
        return len(pairs.intersection(itertools.pairwise(other))) - abs(len(other) - len(name)) / 2

    sifted = itertools.islice(known, _NAMES_TO_SIFT)
    short = (other for other in sifted if len(other) <= _LONGEST_VALUE)
    nearest = difflib.get_close_matches(name, heapq.nlargest(_NAMES_TO_COMPARE, short, likeness), 1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_message(text: str) -> str:
    """Short, printable, and on one line unless it sets a command apart by an indent."""
    if len(text) > _LONGEST_MESSAGE // 2:
        text = _LONG_QUOTATION.sub(lambda match: shortened(match[0]), text)
    spelled = printable(text) if "\n    " in text else one_line(text)
    return shortened(spelled, _LONGEST_MESSAGE)


def shortened(text: str, most: int = _LONGEST_VALUE) -> str:
    """At most so many characters, from both ends.

    >>> shortened("abcdefghijklmnopqrstuvwxyz", 11)
    'abcd...wxyz'
    """
    kept = (most - len("...")) // 2
    return text if len(text) <= most else f"{text[:kept]}...{text[-kept:]}"


def printable(text: object) -> str:
    """The text with its control characters spelled out, but for tabs and line feeds."""
    return UNPRINTABLE.sub(_spelled_out, str(text))


def one_line(text: object) -> str:
    """`printable`, with tabs and line feeds spelled out too."""
    return printable(text).replace("\t", r"\t").replace("\n", r"\n")


def _spelled_out(character: re.Match[str]) -> str:
    return ascii(character[0])[1:-1]


def check_count(name: str, value: Any) -> None:
    """Raises unless the parameter `name` is a whole number, at least 1."""
    if not isinstance(value, numbers.Integral) or value < 1:
        raise HierjaxError(f"{name} must be a whole number, at least 1; got {value!r}")
