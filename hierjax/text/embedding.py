"""Sentence embeddings from a pretrained encoder, on ONNX Runtime.

The encoder's files lie in a folder, or come from the Hugging Face Hub.
"""

import dataclasses
import functools
import hashlib
import importlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import tqdm

from hierjax.errors import HierjaxError, listing
from hierjax.text.tfidf import unit_rows

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_CONFIGS = ("1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json")
_TEXTS_AT_ONCE = 16
_USUAL_LENGTH = 512
# From the vectors of one text's tokens, without padding.
POOLINGS: dict[str, Any] = {
    "mean_tokens": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "cls_token": lambda tokens: tokens[0],
    "max_tokens": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


@dataclasses.dataclass(frozen=True, eq=False)
class Embedder:
    """An encoder's name or folder, its settings, and its files' SHA-256. It loads on first use."""

    name: str
    pooling: str
    max_length: int
    size: int
    sha256: dict[str, str]

    @classmethod
    def named(cls, name: Any) -> Self:
        """Opens the encoder with this name or folder, with the settings that its files give."""
        if not isinstance(name, str | os.PathLike) or not str(name):
            raise HierjaxError(f"encoder must be a Hugging Face name or a folder; got {name!r}")
        name = str(Path(name).resolve() if Path(name).is_dir() else name)
        tokenizer, graph = locate(name)
        folder = tokenizer.parent
        config = _read_config(folder / "1_Pooling" / "config.json")
        modes = [
            key.removeprefix("pooling_mode_")
            for key, is_on in config.items()
            if key.startswith("pooling_mode") and is_on
        ] or ["mean_tokens"]
        if len(modes) > 1 or modes[0] not in POOLINGS:
            raise HierjaxError(
                f"the encoder {name!r} pools by {listing(modes)}, but must by one of "
                f"{listing(POOLINGS)}"
            )
        stated = _read_config(folder / "tokenizer_config.json").get("model_max_length")
        length = (
            _read_config(folder / "sentence_bert_config.json").get("max_seq_length")
            or (_read_config(tokenizer).get("truncation") or {}).get("max_length")
            or min(stated or _USUAL_LENGTH, _USUAL_LENGTH)
        )
        unsized = cls(name, modes[0], int(length), 0, _checksums(tokenizer, graph))
        return dataclasses.replace(unsized, size=len(unsized._pooled(["a"])[0]))

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        """The embeddings, float32[m, size], with rows of length 1. A blank text is all zeros."""
        x = np.zeros((len(texts), self.size), np.float32)
        order = [row for row, text in enumerate(texts) if text.strip()]
        order.sort(key=lambda row: -len(texts[row]))  # so that batches need little padding
        with tqdm.tqdm(
            desc="embedding", total=len(order), unit="text", leave=False, disable=None
        ) as bar:
            for start in range(0, len(order), _TEXTS_AT_ONCE):
                rows = order[start : start + _TEXTS_AT_ONCE]
                x[rows] = self._pooled([texts[row] for row in rows])
                bar.update(len(rows))
        return unit_rows(x)

    def _pooled(self, texts: list[str]) -> list[np.ndarray]:
        tokenizer, session = self._loaded
        encoded = tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])
        lengths = np.array([max(len(one.ids), 1) for one in encoded])
        ids = np.zeros((len(texts), lengths.max()), np.int64)
        for row, one in enumerate(encoded):
            ids[row, : len(one.ids)] = one.ids
        feed = {
            "input_ids": ids,
            "attention_mask": (np.arange(ids.shape[1]) < lengths[:, None]).astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        wanted = feed.keys() & {entry.name for entry in session.get_inputs()}
        try:
            tokens = session.run(None, {key: feed[key] for key in wanted})[0]
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise HierjaxError(f"the encoder {self.name!r} cannot be run: {error}") from None
        if tokens.ndim != 3:
            raise HierjaxError(f"the encoder {self.name!r} does not give a vector for each token")
        pool = POOLINGS[self.pooling]
        return [pool(row[:length]) for row, length in zip(tokens, lengths, strict=True)]

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        runtime, tokenizers = _import_extra("onnxruntime"), _import_extra("tokenizers")
        vocabulary, graph = self._files()
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            session = runtime.InferenceSession(str(graph), providers=["CPUExecutionProvider"])
        except Exception as error:  # neither library's errors have a narrower base
            raise HierjaxError(f"the encoder {self.name!r} cannot be loaded: {error}") from None
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(max_length=self.max_length)
            return tokenizer.compile(), session
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_length)
        return tokenizer, session

    def _files(self) -> tuple[Path, Path]:
        """The files in $HIERJAX_ENCODER if their checksums match, or else those of the name."""
        problems = []
        for name in filter(None, [os.environ.get("HIERJAX_ENCODER"), self.name]):
            try:
                files = locate(name)
            except HierjaxError as error:
                problems.append(str(error))
                continue
            found = _checksums(*files)
            if not (changed := [file for file in found if found[file] != self.sha256[file]]):
                return files
            problems.append(f"{listing(changed)} of the encoder {name!r} differs from training's")
        raise HierjaxError(
            f"{'; '.join(problems)}. Set HIERJAX_ENCODER to a folder with the files that the model "
            "was trained with, or train it again"
        )


# The encoder's files ------------------------------------------------------------------------------


def locate(name: str) -> tuple[Path, Path]:
    """The paths of the tokenizer and the ONNX graph. The network is used only if not cached."""
    if Path(name).is_dir():
        folder = Path(name)
    elif Path(name).is_absolute() or name.startswith("."):
        raise HierjaxError(f"the encoder's folder {name} does not exist")
    else:
        folder = _from_hub(name)
    graphs = [folder / graph for graph in _GRAPHS if (folder / graph).is_file()]
    if not (folder / "tokenizer.json").is_file():
        raise HierjaxError(f"the encoder {name!r} has no tokenizer.json")
    if not graphs:
        raise HierjaxError(
            f"found no {' or '.join(_GRAPHS)} for the encoder {name!r}; name an ONNX export, such "
            "as Xenova/all-MiniLM-L6-v2, or a folder that holds one"
        )
    return folder / "tokenizer.json", graphs[0]


def _from_hub(name: str) -> Path:
    hub = _import_extra("huggingface_hub")
    try:
        tokenizer, *graphs = (
            hub.try_to_load_from_cache(name, file) for file in ("tokenizer.json", *_GRAPHS)
        )
        if isinstance(tokenizer, str) and any(isinstance(graph, str) for graph in graphs):
            return Path(tokenizer).parent
        folder = Path(hub.hf_hub_download(name, "tokenizer.json")).parent

        def fetched(file: str) -> bool:
            try:
                return bool(hub.hf_hub_download(name, file))
            except hub.errors.EntryNotFoundError:
                return False

        # The graph comes last, so that a cache which has it has the rest too.
        for file in _CONFIGS:
            fetched(file)
        any(map(fetched, _GRAPHS))
    except (OSError, ValueError) as error:
        raise HierjaxError(
            f"the encoder {name!r} is no folder, and cannot be fetched from Hugging Face: {error}"
        ) from None
    return folder


def _read_config(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    try:
        config = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise HierjaxError(f"{path}: cannot be read as JSON: {error}") from None
    if not isinstance(config, dict):
        raise HierjaxError(f"{path}: must hold one JSON object")
    return config


def _checksums(tokenizer: Path, graph: Path) -> dict[str, str]:
    """The SHA-256 of each file, under a name that does not depend on where it lies."""
    found = {}
    for name, path in {"tokenizer.json": tokenizer, "model.onnx": graph}.items():
        with path.open("rb") as file:
            found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def _import_extra(module: str) -> Any:
    """A module of the optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HierjaxError(
            f"an encoder needs hierjax's `encoder` extra ({error}); run "
            "`pip install huggingface-hub onnxruntime tokenizers`"
        ) from None
