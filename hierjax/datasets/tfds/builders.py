"""The TFDS builders of the named corpora. They have the same rows, in the same order."""

import abc
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from hierjax.datasets import asrs, hpo, rcv1
from hierjax.errors import HierjaxError
from hierjax.io.corpus import Corpus
from hierjax.labels.space import LabelSpace, Taxonomy, fit_labels

_ROWS_AT_ONCE = 2048


def has_tensorflow() -> bool:
    """Whether TensorFlow is installed. It is not imported."""
    return importlib.util.find_spec("tensorflow") is not None


class CorpusBuilder(tfds.core.GeneratorBasedBuilder):
    """Examples have an `id`, an input, and `labels`: their nodes, closed under ancestors.

    The names of `labels` are the nodes' ids. `info.metadata` has the nodes' display `names`, the
    `edges` as (parent, child) indices, the `sources`, and for feature rows their `width`.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "The first release."}  # noqa: RUF012 (as TFDS declares it)
    DESCRIPTION: str
    HOMEPAGE: str

    def __init__(self, *, file_format: Any = None, **options: Any) -> None:
        if file_format is None and not has_tensorflow():
            file_format = tfds.core.FileFormat.ARRAY_RECORD  # TFRecord, the default, would need it
        super().__init__(file_format=file_format, **options)

    @abc.abstractmethod
    def _load(self, dl_manager: Any) -> tuple[Corpus, Taxonomy | None]:
        """The rows, from files that are already on this machine."""

    def _inputs(self) -> dict[str, Any]:
        return {"text": tfds.features.Text()}

    def _info(self) -> Any:
        inputs = self._inputs()
        labels = tfds.features.Sequence(tfds.features.ClassLabel())
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            homepage=self.HOMEPAGE,
            features=tfds.features.FeaturesDict(
                {"id": tfds.features.Text(), **inputs, "labels": labels}
            ),
            supervised_keys=("text", "labels") if "text" in inputs else None,
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        if self.info.file_format == tfds.core.FileFormat.PARQUET:
            raise HierjaxError(f"{self.name}: TFDS loses rows in Parquet; use array_record")
        corpus, taxonomy = self._load(dl_manager)
        assert corpus.test is not None
        space = fit_labels(corpus.labels, corpus.places, taxonomy)
        tree = space.hierarchy
        self.info.features["labels"].feature.names = list(tree.ids)
        self.info.metadata.update(
            names=list(tree.names), edges=np.transpose(tree.edges).tolist(), sources=corpus.sources
        )
        if not corpus.is_text:
            self.info.metadata["width"] = corpus.inputs.shape[1]
        return {
            split: self._generate_examples(corpus, np.flatnonzero(side), space)
            for split, side in {"train": ~corpus.test, "test": corpus.test}.items()
        }

    def _generate_examples(
        self, corpus: Corpus, rows: np.ndarray, space: LabelSpace
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = corpus.take(rows[start : start + _ROWS_AT_ONCE])
            x = part.inputs
            for row, on in enumerate(space.encode(part.labels, part.places)):
                example = {"id": str(part.ids[row] or ""), "labels": np.flatnonzero(on).tolist()}
                if part.is_text:
                    example["text"] = x[row]
                else:
                    entries = slice(x.indptr[row], x.indptr[row + 1])
                    example["indices"] = x.indices[entries].astype(np.int32)
                    example["values"] = x.data[entries]
                yield start + row, example


class Asrs(CorpusBuilder):
    """NASA's aviation safety reports."""

    DESCRIPTION = "Narratives from NASA's ASRS, with the anomalies that its analysts coded."
    HOMEPAGE = "https://asrs.arc.nasa.gov"
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"{asrs.ADVICE}. Put them in manual_dir/asrs/exports."

    def _load(self, dl_manager: Any) -> tuple[Corpus, None]:
        return asrs.load_asrs(Path(dl_manager.manual_dir)), None


class Rcv1(CorpusBuilder):
    """Reuters' news stories, as the `indices` and `values` of their tf-idf vectors."""

    DESCRIPTION = "RCV1-v2 (Lewis, Yang, Rose and Li, 2004), with the topics of Reuters' editors."
    HOMEPAGE = "https://jmlr.csail.mit.edu/papers/volume5/lewis04a/"
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Call sklearn.datasets.fetch_rcv1(data_home=manual_dir), or put the files of the first "
        "subset in manual_dir/rcv1."
    )

    def _inputs(self) -> dict[str, Any]:
        return {
            "indices": tfds.features.Tensor(shape=(None,), dtype=np.int32),
            "values": tfds.features.Tensor(shape=(None,), dtype=np.float32),
        }

    def _load(self, dl_manager: Any) -> tuple[Corpus, Taxonomy]:
        return rcv1.load_rcv1(Path(dl_manager.manual_dir))


class Hpo(CorpusBuilder):
    """Terms of the Human Phenotype Ontology, which come with the `demo` extra."""

    DESCRIPTION = "Definitions from the Human Phenotype Ontology, with their broad classes."
    HOMEPAGE = "https://hpo.jax.org"

    def _load(self, dl_manager: Any) -> tuple[Corpus, Taxonomy]:
        return hpo.load_hpo()
