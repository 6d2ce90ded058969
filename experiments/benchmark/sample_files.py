"""Seeded files of any size in the main formats. Each writer takes a path and a count."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from hierjax.io.export import write_workbook

Writer = Callable[[Path, int], Any]

_WORDS, _WORDS_PER_ROW, _CLASSES = 20_000, 100, 50
_ATTRIBUTES, _CHILDREN = 50, 8


def _rows(count: int) -> Iterator[tuple[list[int], int]]:
    """Each row's words and class."""
    rng = random.Random(0)
    for _ in range(count):
        yield rng.choices(range(_WORDS), k=_WORDS_PER_ROW), rng.randrange(_CLASSES)


def _texts(count: int) -> Iterator[tuple[str, str]]:
    spelled = [f"w{word}" for word in range(_WORDS)]
    for words, label in _rows(count):
        yield " ".join(map(spelled.__getitem__, words)), f"Top {label % 7}: Leaf {label}"


def _workbook(path: Path, count: int) -> None:
    with path.open("wb") as file:
        write_workbook(file, [("text", "labels"), *_texts(count)], str(path))


def _parquet(path: Path, count: int) -> None:
    import pyarrow.parquet

    texts, labels = zip(*_texts(count), strict=True)
    pyarrow.parquet.write_table(pyarrow.table({"text": texts, "labels": labels}), path)


def _libsvm(count: int) -> Iterator[str]:
    pairs = [f"{word}:0.{word % 97}" for word in range(_WORDS)]
    for words, label in _rows(count):
        yield f"{label} {' '.join(map(pairs.__getitem__, sorted({*words})))}"


def _arff(count: int) -> Iterator[str]:
    yield from (f"@attribute x{at} numeric" for at in range(_ATTRIBUTES))
    yield f"@attribute class hierarchical {','.join(f'a/{at}' for at in range(_CLASSES))}\n@data"
    for words, label in _rows(count):
        yield f"{','.join(map(str, words[:_ATTRIBUTES]))},a/{label}"


def _tree(count: int) -> dict[str, Any]:
    """Nested names. A node's parent is drawn from the first eighth of those before it."""
    rng = random.Random(0)
    children: list[dict[str, Any]] = [{} for _ in range(count + 1)]
    for node in range(1, count + 1):
        children[rng.randrange(node // _CHILDREN + 1)][f"n{node}"] = children[node]
    return children[0]


def _paths(tree: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, children in tree.items():
        yield (path := (*above, name))
        yield from _paths(children, path)


def _term(path: tuple[str, ...]) -> str:
    parent = "".join(f"is_a: X:{name}\n" for name in path[-2:-1])
    return f"[Term]\nid: X:{path[-1]}\nname: {path[-1]}\n{parent}"


def _concept(path: tuple[str, ...]) -> str:
    parent = "".join(f"; s:broader :{name}" for name in path[-2:-1])
    return f':{path[-1]} a s:Concept; s:prefLabel "{path[-1]}"@en{parent} .'


def _lines(lines: Callable[[int], Iterable[str]], head: str = "") -> Writer:
    return lambda path, count: path.write_text(head + "\n".join(lines(count)), encoding="utf-8")


def _nodes(line: Callable[[tuple[str, ...]], str], head: str = "") -> Writer:
    return _lines(lambda count: map(line, _paths(_tree(count))), head)


CORPORA: dict[str, Writer] = {
    "CSV": _lines(lambda count: map(",".join, _texts(count)), "text,labels\n"),
    "JSON Lines": _lines(
        lambda count: (json.dumps({"text": text, "labels": [it]}) for text, it in _texts(count))
    ),
    "xlsx": _workbook,
    "Parquet": _parquet,
    "LIBSVM": _lines(_libsvm),
    "ARFF": _lines(_arff),
}
TAXONOMIES: dict[str, Writer] = {
    "Edge list": _nodes(lambda path: "\t".join(path[-2:])),
    "Paths": _nodes(" > ".join),
    "Outline": _nodes(lambda path: "  " * len(path) + path[-1]),
    "Nested JSON": _lines(lambda count: [json.dumps(_tree(count))]),
    "OBO": _nodes(_term),
    "SKOS": _nodes(
        _concept, "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n@prefix : <urn:x:> .\n"
    ),
}
