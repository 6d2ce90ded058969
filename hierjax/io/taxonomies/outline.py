"""Outlines: a name on each line, below its parent by indentation, headings or numbering."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hierjax.errors import HierjaxError, warn
from hierjax.io.taxonomies.builder import Builder, check_depth

# What starts a line: indentation, headings, bullets and numbers -----------------------------------

_GLYPHS = "•◦▪▫‣·●○■□►▸➢➤→\uf0b7\uf0a7\uf0d8\uf076"  # the last are those of Word's symbol fonts
_COUNTER = r"(?:[a-zA-Z]|[ivx]{2,}+|[IVX]{2,}+)"
_LINE = re.compile(
    r"(?P<indent>(?:[\s│├└─]|[|`+\\]--++|\|(?=\s\s))*+)"
    rf"(?:(?P<heading>#++)\s++|(?P<bullet>->|>++|[-–—]++|[*+{_GLYPHS}]++|o(?=\s\s|\t))\s++"
    r"(?:\[[ xX]\]\s++)?|(?P<tight>[-*•]++(?=\w)))?"
    rf"(?:(?P<number>\d++(?:\.\d++)*+[.):]?|{_COUNTER}[.)]|\((?:\d++|{_COUNTER})\))"
    r"(?:\s++(?:[-–—]\s++)?|(?<=\d[.)])(?=[^\W\d])))?"
    r"(?P<name>.*)"
)
TABBED_MARK = re.compile(rf"^([-*+o{_GLYPHS}]|\(?\w{{1,4}}[.)])\t")  # as word processors write


class Item(NamedTuple):
    """A line of an outline."""

    line: int
    margin: str
    heading: int  # its level, or 0
    bullet: str
    number: str
    name: str

    @property
    def indent(self) -> int:
        """The width of the margin."""
        return len(self.margin.expandtabs(4))


def outline_items(text: str) -> list[Item]:
    """The lines that have names. `#` starts a heading in Markdown, and else a comment."""
    found = [
        (line, match)
        for line, raw in enumerate(text.split("\n"), 1)
        if (match := _LINE.match(raw.rstrip()))
        and re.search(r"\w|[^\s#*=_`-]", match["name"])
        and not match["name"].startswith("#")
    ]
    body = [match for _, match in found if not match["heading"]] or [match for _, match in found]
    # A name may itself start as `2 wheels`, `E. coli` or `-ing` does, so most lines must agree.
    marks = [(it["number"] or "", it["name"]) for it in body if it["number"] or not it["bullet"]]
    is_numbered = are_decimal(marks) or _are_counted([number for number, _ in marks])
    is_tight = 2 * sum(bool(match["tight"]) for match in body) >= len(body)
    items = [it for line, match in found if (it := _item(line, match, is_numbered, is_tight)).name]
    return items if _has_headings(items) else [item for item in items if not item.heading]


def are_decimal(marks: list[tuple[str, str]]) -> bool:
    """Whether most (number, name) pairs have numbers such as 1, 1.1 and 1.2, and words as names."""
    numbers = [bare(number) for number, name in marks if number[:1].isdigit() and _is_word(name)]
    known = {*numbers, *(number.removesuffix(".0") for number in numbers)}
    above = [number.rpartition(".")[0] for number in numbers if "." in number]
    is_mostly_distinct = 4 * len({*numbers}) > 3 * len(numbers) > 1.5 * len(marks)
    return is_mostly_distinct and 2 * sum(it in known for it in above) >= max(len(above), 1)


def bare(number: str) -> str:
    """A number of an outline without its punctuation: `1.2` for `(1.2)`."""
    return number.strip("().:")


def _is_word(name: str) -> bool:
    return bool(re.search(r"[^\W\d]", name))


def _are_counted(numbers: list[str]) -> bool:
    marked = [number for number in numbers if number.endswith((".", ")"))]
    decimals = sum("." in number.rstrip(".") for number in numbers)
    return 2 * len(marked) > len(numbers) - decimals and not {*"1IAa"}.isdisjoint(map(bare, marked))


def _item(line: int, match: re.Match[str], is_numbered: bool, is_tight: bool) -> Item:
    start = match.start("name")
    if match["number"] and not is_numbered:
        start = match.start("number")
    if match["tight"] and not is_tight:
        start = match.start("tight")
    name = match.string[start:].partition("  # ")[0].strip().removesuffix(":").strip()
    if wrapped := re.fullmatch(r'(\*\*|["`])([^*"`]++)\1', name):
        name = wrapped[2].removesuffix(":")
    bullet = match["bullet"] or (match["tight"] if is_tight else "") or ""
    number = (is_numbered and match["number"]) or ""
    return Item(line, match["indent"], len(match["heading"] or ""), bullet, number, name)


def _has_headings(items: list[Item]) -> bool:
    """Headings have several levels, or stand between lists. Comments do neither."""
    levels = {item.heading for item in items} - {0}
    body = [item for item in items if not item.heading]
    are_lists = all(item.bullet or item.number or item.indent for item in body)
    is_between = body and any(item.heading and item.line > body[0].line for item in items)
    if not are_lists:
        return len(levels) > 1 and bool(is_between)
    return len(levels) > 1 or bool(is_between and items[0].heading)


# From the lines to the tree -----------------------------------------------------------------------

Rank = tuple[int, ...]  # A line lies below the nearest line above it that has a lower one.

_INLINE_CHILDREN = re.compile(r"([^:]++): ++(?:\[(.*)\]|\{\}|null|~)")  # as in YAML


def is_outline(items: list[Item]) -> bool:
    """Whether the lines have the marks of an outline, or steps of indentation."""
    marked = sum(bool(item.heading or item.bullet or item.number) for item in items)
    indents = {item.indent for item in items}
    if 2 * marked >= len(items) > 0:
        return True
    if len(indents) < 2 or items[0].indent > min(indents):
        return False
    are_pairs = all(len(item.name.split()) == 2 for item in items)  # with a stray space
    return not (are_pairs and max(indents) - min(indents) == 1)


def read_outline(items: list[Item], path: str) -> Builder:
    """Each node's id is its whole path. A number such as 1.2 stands for it too."""
    _check_is_no_code(items, path)
    builder = Builder(path, "an outline")
    is_decimal = are_decimal([(item.number, item.name) for item in items])
    others = [item for item in items if not item.number[:1].isdigit()]
    if is_decimal and not any(it.heading or it.bullet or it.number or it.indent for it in others):
        return _by_numbers(items, builder)
    _warn_of_mixed_margins(items, path)
    above: list[tuple[Rank, str]] = []  # the open nodes
    for item, rank in zip(items, _ranks(items), strict=True):
        closed = None
        while above and above[-1][0] >= rank:
            closed = above.pop()[0]
        if closed and closed[:2] != rank[:2] and closed[0] and rank[0]:
            raise HierjaxError(
                f"{path}, line {item.line}: {item.name!r:.60} is indented unlike any level above it"
            )
        check_depth(len(above), f"{path}, line {item.line}")
        above.append((rank, _add(builder, above[-1][1] if above else None, item.name)))
        if is_decimal and item.number[:1].isdigit():
            builder.aliases[bare(item.number)].add(above[-1][1])
    return builder


def _add(builder: Builder, parent: str | None, name: str) -> str:
    if not (inline := _INLINE_CHILDREN.fullmatch(name)):
        return builder.add_by_path(parent, name)
    node = builder.add_by_path(parent, inline[1])
    for part in re.findall(r""" *+(?:"([^"]*+)"|'([^']*+)'|([^,]++))""", inline[2] or ""):
        if child := "".join(part).strip():
            builder.add_by_path(node, child)
    return node


def _by_numbers(items: list[Item], builder: Builder) -> Builder:
    """1.2 lies below 1 or 1.0, wherever it stands and however it is indented."""
    nodes: dict[str, str] = {}
    for item in items:
        place = f"{builder.path}, line {item.line}"
        if not (number := bare(item.number)):
            raise HierjaxError(
                f"{place}: {item.name!r:.60} has no number such as 1.2; if it is a title or a "
                "note, start the line with #"
            )
        check_depth(number.count("."), place)
        key = number if number.removesuffix(".0") in nodes else number.removesuffix(".0")
        if (above := key.rpartition(".")[0]) and above not in nodes:
            raise HierjaxError(f"{place}: no line above {number:.60} has the number {above:.60}")
        nodes[key] = builder.add_by_path(nodes.get(above), item.name)
        builder.aliases[number].add(nodes[key])
    return builder


def _ranks(items: list[Item]) -> Iterator[Rank]:
    """At one indentation, each new style of mark lies below those before it: I., A., 1., a."""
    styles, letter_after = {"": 0}, {True: "", False: ""}
    for item in items:
        if item.heading:
            yield 0, item.heading
            continue
        if not (counter := bare(item.number)):
            style = re.sub(r"[*+–—]", "-", item.bullet[:1])
        elif counter[0].isdigit():
            style = "1" + "." * counter.removesuffix(".0").count(".")
        elif counter != letter_after[counter.isupper()] and counter[0] in "ivxIVX":
            style = "I" if counter.isupper() else "i"
        else:
            style = "A" if counter.isupper() else "a"
            letter_after[counter.isupper()] = chr(ord(counter) + 1)
        if item.number.startswith("("):
            style += "()"
        yield 1, item.indent, styles.setdefault(style, len(styles)), len(item.bullet)


def _warn_of_mixed_margins(items: list[Item], path: str) -> None:
    for before, item in itertools.pairwise(items):
        shorter, longer = sorted([before.margin, item.margin], key=len)
        if "\t" in shorter + longer and not longer.startswith(shorter):
            warn(
                f"{path}, line {item.line}: tabs and spaces are mixed in the indentation; a tab "
                "is read as 4 spaces"
            )
            return


def _check_is_no_code(items: list[Item], path: str) -> None:
    for item in items:
        if item.name in ("{", "}", "};") or (item.bullet and re.match("(name|id): ", item.name)):
            raise HierjaxError(
                f"{path}, line {item.line}: {item.name!r:.60} is no name; records in YAML and "
                "graphs in braces are not read, so save the file as JSON or as an edge list"
            )
