"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub."""

import hashlib
import importlib
import json
from pathlib import Path
from typing import Any

from hierjax.errors import HierjaxError

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_CONFIGS = ("1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json")


def imported(module: str) -> Any:
    """A module of the optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HierjaxError(
            f"an encoder needs hierjax's `encoder` extra ({error}); run "
            "`pip install huggingface-hub onnxruntime tokenizers`"
        ) from None


def locate(name: str) -> tuple[Path, Path]:
    """The tokenizer and the ONNX graph. The network is used only if the cache lacks them."""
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
    hub = imported("huggingface_hub")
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


def read_config(path: Path) -> dict[str, Any]:
    """A JSON object, which is empty if there is no such file."""
    try:
        config = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise HierjaxError(f"{path}: cannot be read as JSON: {error}") from None
    if not isinstance(config, dict):
        raise HierjaxError(f"{path}: must hold one JSON object")
    return config


def checksums(tokenizer: Path, graph: Path) -> dict[str, str]:
    """The SHA-256 of each, under a name that does not depend on where it lies."""
    found = {}
    for name, path in {"tokenizer.json": tokenizer, "model.onnx": graph}.items():
        with path.open("rb") as file:
            found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
