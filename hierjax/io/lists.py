"""Lists that people type, with a few names on each line: abbreviations and synonyms."""

import csv
import re

from hierjax import limits
from hierjax.errors import HierjaxError, warn
from hierjax.io.files import PathLike
from hierjax.io.sheets import read_text_or_sheet
from hierjax.io.tables.grid import HEADER_WITHIN, warn_of_rows_above

# Abbreviations and synonyms -----------------------------------------------------------------------

# What a header calls the column that leads each entry, the surest first; and columns of remarks.
_LEADING = (r"(abbr|acronym|short ?form)[\w. ]*|short", r"preferred[\w ]*", r"terms?")
_REMARK = r"(notes?|comments?|remarks?|source|status|id)"
_DEFINITION = re.compile(r'^([^\t,;|"]+?)(?: [-–—] |=(?!>)|: )')  # as in `RWY = runway`


def read_abbreviations(path: PathLike) -> list[tuple[str, str]]:
    """Each line's first cell, and the next one that differs from it in more than case."""
    pairs = []
    for number, (short, *others) in _entries(path).items():
        longer = [cell for cell in others if cell and cell.casefold() != short.casefold()]
        if not short or not any(others):
            raise HierjaxError(
                f"{path}, line {number}: expected an abbreviation and its expansion, with a tab or "
                "a comma between them"
            )
        pairs.append((short, longer[0] if longer else short))
    return pairs


def read_thesaurus(path: PathLike) -> list[tuple[str, list[str]]]:
    """Each line's preferred term and its synonyms: the first cell, or what follows `=>`."""
    groups = []
    entries = _entries(path, has_lists=True)
    for number, cell in [(at, it) for at, row in entries.items() for it in row if "," in it][:1]:
        warn(
            f"{path}, line {number}: {cell!r:.60} is read as one term; if it is several, put "
            "semicolons between them"
        )
    for cells in entries.values():
        *synonyms, arrow_target = "\n".join(cells).split("=>")
        terms = [
            term.strip() for part in [arrow_target, *synonyms] for term in re.split("[\n;|]", part)
        ]
        if terms := [*filter(None, terms)]:
            groups.append((terms[0], terms[1:]))
    return groups


def _entries(path: PathLike, *, has_lists: bool = False) -> dict[int, list[str]]:
    """The rows, less any header and title."""
    lines = filled_lines(tidied(without_fences(read_text_or_sheet(path))), str(path))
    if 2 * sum(bool(_DEFINITION.match(line)) for line in lines.values()) > len(lines):
        lines = {at: _DEFINITION.sub("\\1\t", line) for at, line in lines.items()}
        lines = {at: line.replace(",", "\t") if has_lists else line for at, line in lines.items()}
    rows = read_rows(lines, str(path), otherwise=",")[0]
    for above, (number, cells) in enumerate([*rows.items()][:HEADER_WITHIN]):
        if leading := [at for pattern in _LEADING for at in _matching(pattern, cells)]:
            warn_of_rows_above(str(path), number, above)
            return _under_header(path, rows, number, leading[0])
        if any(cells[1:]):
            break
    return rows


def _under_header(
    path: PathLike, rows: dict[int, list[str]], line: int, leading: int
) -> dict[int, list[str]]:
    """The rows under a header, with the leading cell first and without the remarks."""
    header = rows[line]
    moved = {leading, *_matching(_REMARK, header)}
    entries = {
        number: ["".join(cells[leading : leading + 1])]
        + [cell for at, cell in enumerate(cells) if at not in moved]
        for number, cells in rows.items()
        if number > line and cells != header
    }
    if not entries:
        raise HierjaxError(f"{path}: there are no rows under the header")
    return entries


def _matching(pattern: str, cells: list[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if re.fullmatch(pattern, cell, re.IGNORECASE)]


# Lines and cells, for typed taxonomies too --------------------------------------------------------

_QUOTED_CELL = re.compile(r'(?<![^\n\t,;|])"(?:[^"]|"")*+"(?![^\n\t,;|])')
_TABLE_RULE = re.compile(r"^ *+\|?+(?: *+:?-{3,}+:? *+\|)++(?: *+:?-{3,}+:?)? *+$", re.MULTILINE)


def without_fences(text: str) -> str:
    """Blanks the lines with which Markdown sets a listing apart."""
    return re.sub(r"(?m)^```[\w-]*+ *+$", "", text) if "```" in text else text


def tidied(text: str) -> str:
    """The text with each row on one line, and without `sep=` or the frame of a Markdown table.

    Every row keeps its line number.
    """
    text = re.sub(r'\A"?sep=."?\n', "\n", text)
    if "---" in text and _TABLE_RULE.search(text):
        text = re.sub(r"(?m)^ *+\|", "", _TABLE_RULE.sub("", text))
    if '"' not in text:
        return text
    marked = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)  # no text has nulls
    return "\n".join(row.replace("\0", " ") + "\n" * row.count("\0") for row in marked.split("\n"))


def filled_lines(text: str, path: str) -> dict[int, str]:
    """Each line by its number, but for blank ones and comments, which start with `#`."""
    lines = {}
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > limits.CELL:
            raise HierjaxError(
                f"{path}, line {number}: is longer than the limit of {limits.CELL:,} characters"
            )
        if line.lstrip()[:1] not in "#":
            lines[number] = line
    return lines


def read_rows(
    lines: dict[int, str], path: str, *, otherwise: str
) -> tuple[dict[int, list[str]], str]:
    """The cells of `filled_lines`, and their separator.

    That is a tab unless tabs are rare, else the sign that most lines have, else `otherwise`.
    """
    separator = _separator(list(lines.values())) or otherwise
    csv.field_size_limit(limits.CELL + 1)
    rows = {
        number: cells
        for number, line in lines.items()
        if any(cells := _cells(line, separator, f"{path}, line {number}"))
    }
    return rows, separator


def _separator(lines: list[str]) -> str | None:
    lines = [re.sub(r'"[^"]*"', "name", line).strip() for line in lines]
    shares = {sign: sum(sign in line for line in lines) for sign in "|;,"}
    sign = max(shares, key=shares.__getitem__)
    is_usual = 2 * shares[sign] >= len(lines)
    tabs = sum("\t" in line for line in lines)
    if tabs and (not is_usual or 2 * tabs >= shares[sign]):
        return "\t"
    return sign if is_usual else None


def _cells(line: str, separator: str, place: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    if cells[-1].endswith("\n"):
        raise HierjaxError(f"{place}: a double quote is not closed")
    return [cell.strip() for cell in cells]
