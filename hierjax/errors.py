"""The one exception family, and the one kind of warning."""

import difflib
import sys
import warnings
from collections.abc import Iterable


class HierjaxError(ValueError):
    """Bad input. The message names the place and the cause."""


class HierjaxWarning(UserWarning):
    """Input that was used, but perhaps not as its author meant."""


def check_choice(name: str, value: object, allowed: Iterable[str]) -> None:
    """Raises unless the parameter `name` has one of the allowed values."""
    allowed = list(allowed)
    if value not in allowed:
        raise HierjaxError(f"{name} must be one of {listing(allowed, most=40)}; got {value!r}")


def listing(names: Iterable[object], *, most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    names = list(names)
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause that offers the known name nearest to a wrong one, or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn(message: str) -> None:
    """Reports something about the input that its author should know, at the caller's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("hierjax."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HierjaxWarning, stacklevel=level)
