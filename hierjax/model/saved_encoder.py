"""The first step of a feature pipeline as components of a model file, and back."""

import dataclasses
import re
from collections.abc import Iterator

import numpy as np

from hierjax.errors import HierjaxError, check_choice, listing
from hierjax.features.table import TableEncoder
from hierjax.io.component import Component, pack
from hierjax.model.embedded import Embedded
from hierjax.model.pipeline import REST, Encoder, UsedColumns
from hierjax.text.analysis import Analysis
from hierjax.text.embedding import POOLINGS, Embedder
from hierjax.text.hashing import HashedColumns, HashedTerms, checked_size
from hierjax.text.tfidf import Tfidf

_ENCODERS = ("embedding", "tfidf", "hashed_terms", "hashed_columns", "used_columns", "table")
TYPES = ("analysis", *_ENCODERS)

_TABLES = ("abbreviations", "thesaurus")
_LONGEST_NGRAM = 100  # The terms of a text take memory by the square of this.
_LONGEST_EMBEDDING, _MOST_TOKENS = 1 << 16, 1 << 30
_ENCODER_FILES = {"tokenizer.json", "model.onnx"}


def components(encoder: Encoder) -> Iterator[Component]:
    """Those of the encoder, in their order."""
    if isinstance(encoder, UsedColumns):
        yield Component("used_columns", 1, {"width": encoder.width}, {"columns": encoder.columns})
    elif isinstance(encoder, HashedColumns):
        yield Component("hashed_columns", settings={"size": encoder.size})
    elif isinstance(encoder, TableEncoder):
        yield _table_component(encoder)
    elif isinstance(encoder, Embedded):
        yield from _term_components(encoder.tfidf) if encoder.tfidf else ()
        yield Component("embedding", settings=dataclasses.asdict(encoder.embedder))
    else:
        yield from _term_components(encoder)


def _term_components(tfidf: Tfidf | HashedTerms) -> Iterator[Component]:
    if tfidf.analysis != Analysis():
        settings = dataclasses.asdict(_checked_lengths(tfidf.analysis))
        tables = {name: pack(settings.pop(name)) for name in _TABLES}
        yield Component("analysis", 1, settings, tables)
    if isinstance(tfidf, HashedTerms):
        yield Component("hashed_terms", tensors={"idf": tfidf.idf})
    else:
        yield Component("tfidf", tensors={"words": pack(tfidf.words), "idf": tfidf.idf})


def _table_component(table: TableEncoder) -> Component:
    tensors = {
        "names": pack(table.names),
        "categories": pack(table.categories),
        "sources": table.sources.astype(np.int64),
        "codes": table.codes.astype(np.int64),
        "mean": table.mean,
    }
    return Component(
        "table", tensors=tensors | ({} if table.scale is None else {"scale": table.scale})
    )


def encoder(found: dict[str, Component]) -> tuple[Encoder, int]:
    """The inverse of `components`, and the number of features that it gives."""
    match [kind for kind in _ENCODERS if kind in found]:
        case ["embedding"]:
            return Embedded(None, embedder := _embedder(found["embedding"])), embedder.size
        case ["embedding", "tfidf"]:
            tfidf, embedder = _tfidf(found), _embedder(found["embedding"])
            return Embedded(tfidf, embedder), len(tfidf.words) + embedder.size
        case ["tfidf"]:
            return (tfidf := _tfidf(found)), len(tfidf.words)
        case ["hashed_terms"]:
            idf = _idf(found["hashed_terms"])
            return HashedTerms(idf, _analysis(found)), checked_size(len(idf))
        case ["hashed_columns"]:
            size = checked_size(found["hashed_columns"].setting("size", int))
            return HashedColumns(size), size
        case ["used_columns"]:
            return (used := _used_columns(found["used_columns"])), len(used.columns)
        case ["table"]:
            return (table := _table(found["table"])), len(table.sources)
    raise HierjaxError(f"it must have one of {listing(_ENCODERS)}")


def _tfidf(found: dict[str, Component]) -> Tfidf:
    idf = _idf(found["tfidf"])
    return Tfidf(found["tfidf"].packed("words", list[str], len(idf)), idf, _analysis(found))


def _idf(terms: Component) -> np.ndarray:
    idf = terms.floats("idf", (None,))
    terms.require(((idf >= 1) & (idf < 100)).all(), "idf", "be 1 + ln of a ratio of row counts")
    return idf


def _analysis(found: dict[str, Component]) -> Analysis:
    if (steps := found.get("analysis")) is None:
        return Analysis()
    plain = Analysis.of(
        stem=steps.setting("stem", str | None),
        word_ngrams=steps.setting("word_ngrams", int),
        char_ngrams=steps.setting("char_ngrams", list[int]),
    )
    tables = {name: steps.packed(name, dict[str, str]) for name in _TABLES}
    for name, table in tables.items():
        steps.require(all(map(str.split, table)), name, "have no empty phrase")
    return dataclasses.replace(_checked_lengths(plain), **tables)


def _checked_lengths(analysis: Analysis) -> Analysis:
    if (longest := max([analysis.word_ngrams, *analysis.char_ngrams])) > _LONGEST_NGRAM:
        raise HierjaxError(
            f"a model file holds n-grams up to a length of {_LONGEST_NGRAM}; got {longest}"
        )
    return analysis


def _embedder(embedding: Component) -> Embedder:
    name, pooling = embedding.setting("name", str), embedding.setting("pooling", str)
    is_path = 0 < len(name) < 1000 and not re.search(r"[\0\ud800-\udfff]|://|[^/\\]{256}", name)
    embedding.require(is_path, "name", "be a Hugging Face name or a folder")
    check_choice("pooling", pooling, POOLINGS)
    sha256 = embedding.setting("sha256", dict[str, str])
    embedding.require(sha256.keys() == _ENCODER_FILES, "sha256", "be of the encoder's two files")
    length = embedding.number("max_length", int, 1, _MOST_TOKENS)
    return Embedder(
        name, pooling, length, embedding.number("size", int, 1, _LONGEST_EMBEDDING), sha256
    )


def _used_columns(used: Component) -> UsedColumns:
    width = used.number("width", int, 1, np.iinfo(np.int64).max)
    columns = used.indices("columns", (None,), range(REST, width))
    used.require((np.diff(columns) > 0).all(), "columns", "rise")
    return UsedColumns(width, columns)


def _table(table: Component) -> TableEncoder:
    categories = table.packed("categories", list[list[str] | None])
    names = table.packed("names", list[str] | None, len(categories))
    if names is not None or any(values is not None for values in categories):
        table.require(names and len({*names}) == len(names), "names", "tell the columns apart")
    sources = table.indices("sources", (None,), range(len(categories)))
    counts = np.array([-1 if values is None else len(values) for values in categories], int)
    codes = table.indices("codes", sources.shape, range(-1, counts.max(initial=0)))
    fit = np.where(counts[sources] < 0, codes < 0, (codes >= 0) & (codes < counts[sources]))
    table.require(fit.all(), "codes", "be places among their columns' categories")
    mean = table.floats("mean", sources.shape, "float64")
    scale = table.floats("scale", sources.shape, "float64") if "scale" in table.tensors else None
    return TableEncoder(names, categories, sources, codes, mean, scale)
