"""A user's lists of abbreviations and of synonyms."""

import re

from hierjax.errors import HierjaxError
from hierjax.io.delimited import HEADER_WITHIN, warn_of_rows_above
from hierjax.io.files import PathLike, read_text
from hierjax.io.lists import read_rows

_HEADER = re.compile(r"(abbr|acronym|short[ _]?form|preferred)[\w. ]*|short|terms?", re.IGNORECASE)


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
    for cells in _entries(path).values():
        *synonyms, arrow_target = "\n".join(cells).split("=>")
        terms = [term.strip() for part in [arrow_target, *synonyms] for term in part.split("\n")]
        if terms := [*filter(None, terms)]:
            groups.append((terms[0], terms[1:]))
    return groups


def _entries(path: PathLike) -> dict[int, list[str]]:
    rows = read_rows(read_text(path), str(path), otherwise=",")[0]
    for above, number in enumerate([*rows][:HEADER_WITHIN]):
        if _HEADER.fullmatch(rows[number][0]) and not any(
            any(rows[n][1:]) for n in [*rows][:above]
        ):
            warn_of_rows_above(str(path), number, above)
            return {
                at: cells for at, cells in rows.items() if at > number and cells != rows[number]
            }
    return rows
