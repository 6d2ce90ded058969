"""Labels as people write them: where a path splits, and which spellings are the same.

A separator is a string that saved models hold, so each must keep its meaning:

    colon, arrow, ...   one of `MARKS`, or several with `+` between them
    ...+whole           the same, but a URI or `N/A` is never split
    codes:ipc           a scheme of prefix codes
    anything else       that very string; and the empty one splits nothing
"""

import collections
import functools
import itertools
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hierjax import limits
from hierjax.errors import HierjaxError, listing, warn
from hierjax.labels import codes as schemes


class Mark(NamedTuple):
    """A usual separator. One that is not `sure` is also common within names."""

    shown: str
    pattern: str
    sure: bool = False


# A colon or an arrow directly before a digit belongs to the name, as in `GO:0005634`, `10:30` and
# `age >65`. Of marks that fit equally well, the first is taken.
MARKS = {
    "pointer": Mark("»", r"[»›→⇒＞]|=>|-->", sure=True),
    "colon": Mark(":", r"(?<!:):++(?![\d/])", sure=True),
    "arrow": Mark(">", r"-?(?<!>)>++(?![\d=])", sure=True),
    "wide_colon": Mark("：", "："),
    "backslash": Mark("\\", r"\\"),
    "bar": Mark("|", r"\|"),
    "spaced_slash": Mark(" / ", r"\s/\s"),
    "slash": Mark("/", "/"),
    "dash": Mark(" - ", r"\s(?:--?|[–—])\s"),
    "dot": Mark(".", r"\.(?=[^\W\d])"),
}
WHOLE = "whole"
CODES = "codes:"
NO_CODES = CODES + "none"  # is never saved: it asks for any separator but a scheme

_INDIVISIBLE = re.compile(r"<?(?:[a-z][a-z\d+.-]*+://|urn:|www\.)\S*+|#?n/a", re.IGNORECASE)
# The soft hyphen, spaces and joiners without width, marks of direction, and the byte order mark.
_INVISIBLE = "".join(
    map(chr, [0xAD, 0x61C, *range(0x200B, 0x2010), *range(0x202A, 0x202F), *range(0x2060, 0x206A)])
) + chr(0xFEFF)
_BLANK = _INVISIBLE + "".join(filter(str.isspace, map(chr, range(0x3001))))
_PLAIN = str.maketrans("‘’“”‐‑", "''\"\"--", _INVISIBLE)


def trimmed(text: str) -> str:
    """The text without spaces and invisible characters around it."""
    return text.strip(_BLANK)


def normal(name: Hashable) -> str:
    """A name without regard to case, spacing, invisible characters and Unicode forms."""
    text = str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_PLAIN))
    return " ".join(text.casefold().split())


def written(label: Hashable) -> Hashable:
    """A whole label as it is shown; the levels of a split path are joined with `: `."""
    return ": ".join(label) if isinstance(label, tuple) else label


def quoted(label: Hashable) -> str:
    """A label for a message, cut short if it is long."""
    shown = repr(written(label))
    return shown if len(shown) <= 120 else f"{shown[:120]}..."


def asked_separator(path_separator: str | None, codes: str | Sequence[int] | None) -> str | None:
    """The separator that the user's options name, or None if it is to be found."""
    if codes is None:
        return None if path_separator is None else checked_separator(path_separator)
    if isinstance(codes, str) and codes.strip().lower() in ("none", ""):
        return NO_CODES if path_separator is None else checked_separator(path_separator)
    if path_separator is not None:
        raise HierjaxError("labels are either codes or paths; give --codes or --path_separator")
    return CODES + schemes.asked_scheme(codes)


def checked_separator(separator: str) -> str:
    """Returns the separator, and raises if it names an unknown scheme of codes."""
    return CODES + schemes.asked_scheme(scheme) if (scheme := scheme_of(separator)) else separator


def scheme_of(separator: str) -> str | None:
    """The scheme of codes that a separator names, if it does."""
    return separator.removeprefix(CODES) if separator.startswith(CODES) else None


def described(separator: str) -> str:
    """How labels split, in words: `at ':'`, `as ipc codes`."""
    if scheme := scheme_of(separator):
        return f"as codes of the lengths {scheme}" if scheme[0].isdigit() else f"as {scheme} codes"
    signs = [MARKS[name].shown for name in _marks(separator) if name != WHOLE] or [separator]
    return "at " + " and ".join(f"'{sign}'" for sign in signs) if separator else "nowhere"


def is_indivisible(label: str) -> bool:
    """Whether a label is one name whatever signs it holds: a URI, or `N/A`."""
    return bool(_INDIVISIBLE.fullmatch(label))


def names_on(label: Hashable, separator: str, most: int | None = None) -> list[str]:
    """The names on a label's path from the top, or only the first few."""
    if isinstance(label, tuple):
        return [*label[:most]]
    return [name for name, _ in itertools.islice(_steps(label, separator), most)] or [str(label)]


def prefixes(label: Hashable, separator: str) -> list[tuple[str, Hashable]]:
    """For each node on a label's path, its own name and the path to it as written.

    >>> prefixes("A: B:C", "colon")
    [('A', 'A'), ('B', 'A: B'), ('C', 'A: B:C')]
    >>> prefixes("E1165", "codes:icd")
    [('E', 'E'), ('E11', 'E11'), ('E11.6', 'E116'), ('E11.65', 'E1165')]
    """
    if isinstance(label, tuple):
        _check_depth(label, len(label))
        return [(name, ": ".join(label[: depth + 1])) for depth, name in enumerate(label)]
    steps = [*itertools.islice(_steps(label, separator), limits.DEPTH + 1)]
    _check_depth(label, len(steps))
    found: list[tuple[str, Hashable]] = [(name, trimmed(str(label)[:end])) for name, end in steps]
    if found and scheme_of(separator):
        found[-1] = found[-1][0], label
    return found or [(str(label), label)]


def _check_depth(label: Hashable, depth: int) -> None:
    if depth > limits.DEPTH:
        raise HierjaxError(
            f"the label {quoted(label)} has more than {limits.DEPTH:,} levels, which is the limit; "
            "if it is no path, say so with --path_separator"
        )
    # Each node is identified by the whole path to it.
    if depth * len(str(label)) > 2 * limits.CELL:
        raise HierjaxError(
            f"the label {quoted(label)} is too long for its {depth} levels; if it is no path, say "
            "so with --path_separator"
        )


def _steps(label: Hashable, separator: str) -> Iterator[tuple[str, int]]:
    """Each name, and where it ends in the label."""
    if scheme := scheme_of(separator):
        yield from schemes.steps(str(label), scheme)
    elif isinstance(label, str) and not (WHOLE in _marks(separator) and is_indivisible(label)):
        start = 0
        for match in _ends(separator).finditer(label):
            if name := trimmed(label[start : match.start()]):
                yield name, match.start()
            start = match.end()


@functools.cache
def _marks(separator: str) -> list[str]:
    """The names in a separator, or none if it is to be taken literally."""
    names = separator.split("+")
    return names if names[0] in MARKS and {*names} <= {*MARKS, WHOLE} else []


@functools.cache
def _ends(separator: str) -> re.Pattern[str]:
    patterns = [MARKS[name].pattern for name in _marks(separator) if name != WHOLE]
    return re.compile("|".join(filter(None, [*(patterns or [re.escape(separator)]), r"\Z"])))


# Finding the separator from the labels as a whole -------------------------------------------------


Places = Mapping[str, str]  # where each distinct label first occurs
Tops = dict[str, str]  # for each label that a mark splits, its first name

_SURE = [name for name, mark in MARKS.items() if mark.sure]
_EXPECTED = ("colon", "arrow")  # and so not reported
_SURE_SIGN = re.compile("|".join(MARKS[name].pattern for name in _SURE))
_NUMBER = re.compile(r"[+-]?\d*+[./]?\d++")
_OUTLINE = re.compile(r"\d++(?:\.\d++){2,}+")


def top_of_path(label: str) -> str | None:
    """The normal first name of a label that is surely a path, and None for any other."""
    if not _SURE_SIGN.search(label) or is_indivisible(label):
        return None
    top, *below = names_on(label, "+".join(_SURE), 2)
    return normal(top) if below else None


def choose_separator(labels: Mapping[Hashable, str], asked: str | None, *, guess: bool) -> str:
    """The separator that was asked for, or else the one that the labels, with their places, show.

    Without `guess` that is a colon or an arrow: a given taxonomy says what is below what.
    """
    places = {label: place for label, place in labels.items() if isinstance(label, str)}
    if asked is not None and asked != NO_CODES:
        if guess and (scheme := scheme_of(asked)):
            _check_codes(places, scheme)
        return asked
    if guess and asked is None and (scheme := schemes.recognised_scheme(places)):
        example = next(label for label in places if schemes.fits(label, scheme))
        warn(
            f"{places[example]}: labels such as {quoted(example)} are read as {scheme} codes, each "
            f"below its prefixes; --codes={scheme} confirms that, and --codes=none turns it off"
        )
        _check_codes(places, scheme)
        return CODES + scheme
    whole = {label for label in places if is_indivisible(label)}
    usage = _MarkUsage(
        {t: at for t, at in places.items() if t not in whole and not schemes.is_unmistakable(t)}
    )
    separator = usage.separator() if guess else usage.commonest(_EXPECTED)
    return f"{separator}+{WHOLE}" if _tops(whole, separator) else separator


def _check_codes(places: Places, scheme: str) -> None:
    if not (others := [label for label in places if not schemes.fits(label, scheme)]):
        return
    place = places[others[0]]
    if len(others) == len(places):
        raise HierjaxError(f"{place}: no label is a code of --codes={scheme}: {_some(others)}")
    warn(f"{place}: labels that are no {scheme} codes became top nodes: {_some(others)}")


class _MarkUsage:
    """How distinct labels use each of the usual marks."""

    def __init__(self, labels: Places) -> None:
        self._labels = labels
        self._normal_labels = set(map(normal, labels))
        self._tops = {name: _tops(labels, name) for name in MARKS}
        # Initials are no path, and a closing quotation mark is no arrow.
        self._tops["dot"] = {t: top for t, top in self._tops["dot"].items() if t[-1] != "."}
        self._tops["pointer"] = {t: top for t, top in self._tops["pointer"].items() if "«" not in t}

    def commonest(self, names: Collection[str]) -> str:
        """Of these marks, the one that splits most labels; by default the colon."""
        is_spaced = any(" > " in label for label in self._labels)
        ties = {"pointer": 3, "arrow": 2 if is_spaced else 0, "colon": 1}
        best = max(names, key=lambda name: (len(self._tops[name]), ties[name]))
        return best if self._tops[best] else "colon"

    def separator(self) -> str:
        """The marks that these labels have between their levels."""
        main = self._main()
        if not self._tops[main]:
            self._report_flat()
            return main
        separator = "+".join([main, *self._further(main)])
        if separator not in _EXPECTED:
            example = next(iter(self._tops[main]))
            warn(
                f"{self._labels[example]}: the labels are read as paths, so {quoted(example)} has "
                f"the levels {listing(names_on(example, separator, 8))}; "
                f"--path_separator={separator} confirms that, and --path_separator= turns it off"
            )
        return separator

    def _main(self) -> str:
        """A sure mark, unless another makes a tree of most labels, and of many more."""
        sure = self.commonest(_SURE)
        related = {name: self._related(tops) for name, tops in self._tops.items()}
        other = max((name for name in MARKS if name not in _SURE), key=related.__getitem__)
        outweighs = related[other] > max(2 * len(self._tops[sure]), 4 * related[sure])
        return other if outweighs and related[other] >= len(self._labels) / 2 else sure

    def _related(self, tops: Tops) -> int:
        """How many labels show a tree, in that they share their first name with another."""
        sizes = collections.Counter({normal(label): top for label, top in tops.items()}.values())
        sizes.update(sizes.keys() & self._normal_labels)
        return sum(size for size in sizes.values() if size > 1)

    def _further(self, main: str) -> list[str]:
        """The marks that other labels surely have in its place. Doubtful ones are reported."""
        split, further, doubtful = self._tops[main], [], self._mixed(main)
        parents = set(split.values())
        left = [t for t in self._labels if t not in split and normal(t) not in parents]
        for name in [*MARKS, ":", ">"]:  # the bare signs, for a name that starts with a digit
            tops = _tops(left, name)
            children = [label for label, top in tops.items() if top in parents]
            is_tree = name in MARKS and self._related(tops) > max(1, len(self._labels) / 10)
            is_within_names = not split.keys().isdisjoint(self._tops.get(name, ()))
            if name in _SURE and (children or self._related(tops)) and not is_within_names:
                further.append(name)
                left = [label for label in left if label not in tops]
            else:
                doubtful += tops if name in _SURE or is_tree else children
        if doubtful:
            warn(
                f"{self._labels[doubtful[0]]}: paths split {described(main)}, but other separators "
                f"seem to be in use, and are read as part of a name: {_some(doubtful)}; write all "
                f"paths alike, or confirm with --path_separator={'+'.join([main, *further])}"
            )
        return further

    def _mixed(self, main: str) -> list[str]:
        """Paths in which another sure mark follows a node, as in `A: B > C` beside `A: B`."""
        others = [label for name in _SURE if name != main for label in self._tops[name]]
        if not (mixed := [label for label in others if label in self._tops[main]]):
            return []
        names = {normal(name) for label in self._labels for name in names_on(label, main)}
        return [t for t in mixed if any(top_of_path(name) in names for name in names_on(t, main))]

    def _report_flat(self) -> None:
        """Warns of a sign that may be a separator, though the labels hardly show it."""
        has_outline = any(map(_OUTLINE.fullmatch, self._labels))  # and then `1.2` is no number
        words = dict.fromkeys(t for t in self._labels if has_outline or not _NUMBER.fullmatch(t))
        dotted = _tops([label for label in words if re.search(r"\w\.\d", label)], ".")
        for name, tops in [*self._tops.items(), ("dot", dotted)]:
            tops = {label: top for label, top in tops.items() if label in words}
            is_common = len(tops) > max(1, len(self._labels) / 2)
            if tops and (name == "bar" or is_common or self._related(tops) > len(words) / 10):
                sign = MARKS[name].shown
                warn(
                    f"{self._labels[next(iter(tops))]}: each of these is read as one name: "
                    f"{_some(tops)}; if they are paths, give --path_separator='{sign}', if several "
                    f"labels, --label_separator='{sign}', and if neither, --path_separator="
                )
                return


def _tops(labels: Iterable[str], separator: str) -> Tops:
    sign = re.compile(MARKS[separator].pattern if separator in MARKS else "")
    paths = ((label, names_on(label, separator, 2)) for label in labels if sign.search(label))
    return {label: normal(names[0]) for label, names in paths if len(names) > 1}


def _some(labels: Iterable[str]) -> str:
    return listing((label[:120] for label in dict.fromkeys(labels)), most=3)
