"""A model's parts as the components of a model file, and back.

A component's type and version fix its meaning for good. To change one, add a version and keep
reading the old. `docs/model-file.md` lists them.
"""

import dataclasses

import jax
import numpy as np

from hierjax import xla
from hierjax.engine.predict import weight_matrix
from hierjax.engine.state import Params
from hierjax.errors import HierjaxError
from hierjax.hierarchy.graph import build_graph
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.corpus import Columns
from hierjax.io.files import PathLike
from hierjax.io.model_file import Component, pack, read_components, unpack, write_components
from hierjax.model import saved_pipeline
from hierjax.model.fitting import Fitted
from hierjax.model.labels import LabelSpace
from hierjax.model.pipeline import Pipeline
from hierjax.model.recipes import FACTORIES

_VERSIONS = dict.fromkeys(
    ["hierarchy", "labels", *saved_pipeline.TYPES, "learner", "decision", "training"], 1
)


@dataclasses.dataclass(frozen=True, eq=False)
class Parts:
    """All that a model consists of. `columns` are those of the file that it was trained on."""

    labels: LabelSpace
    pipeline: Pipeline
    fitted: Fitted
    columns: Columns


def save_parts(path: PathLike, parts: Parts) -> None:
    """Writes a model file."""
    tree, fitted = parts.labels.hierarchy, parts.fitted
    for node in tree.ids:
        if not isinstance(node, str | int):
            raise HierjaxError(f"only strings and integers can be saved as ids; got {node!r}")
    settings = dict(fitted.settings)
    decision = {"rule": "learner"}
    if "threshold" in settings:
        decision = {"rule": "cumulative_share", "threshold": settings.pop("threshold")}
    weights = weight_matrix(fitted.learner(tree), fitted.params)
    columns = {"text_columns": parts.columns.text, "label_columns": parts.columns.labels}
    components = [
        Component(
            "hierarchy",
            tensors={
                "ids": pack(tree.ids),
                "names": pack(tree.names),
                "edges": np.transpose(tree.edges),
                "parents": np.asarray(tree.parents),
            },
        ),
        Component(
            "labels",
            settings={"separator": parts.labels.separator, "given": parts.labels.given},
            tensors={
                "spellings": pack(parts.labels.spellings),
                "aliases": pack(parts.labels.aliases),
            },
        ),
        *saved_pipeline.components(parts.pipeline),
        Component(
            "learner",
            settings={"factory": fitted.factory, "arguments": settings},
            tensors=jax.device_get({"weights": weights, **fitted.params.survey}),
        ),
        Component("decision", settings=decision),
        Component("training", settings={"record": fitted.record, **columns}),
    ]
    write_components(path, components)


def load_parts(path: PathLike) -> Parts:
    """Reads a model file."""
    components = read_components(path)
    for component in components:
        factory = component.settings.get("factory") if component.type == "learner" else None
        if component.version > _VERSIONS.get(component.type, 0) or factory not in (
            None,
            *FACTORIES,
        ):
            raise HierjaxError(
                f"{path}: the model needs {factory or component.type!r} in version "
                f"{component.version}, which this hierjax lacks; upgrade to a newer hierjax"
            )
    try:
        return _assemble({component.type: component for component in components})
    except (LookupError, TypeError, ValueError) as error:
        raise HierjaxError(f"{path}: the model's parts do not fit together: {error}") from None


def _assemble(found: dict[str, Component]) -> Parts:
    tree, labels, training = _hierarchy(found["hierarchy"]), found["labels"], found["training"]
    space = LabelSpace(
        hierarchy=tree,
        spellings=unpack(labels.tensors["spellings"]),
        separator=labels.settings["separator"],
        given=labels.settings["given"],
        aliases=unpack(labels.tensors["aliases"]),
    )
    pipeline = saved_pipeline.pipeline(found)

    learner, decision = found["learner"].settings, found["decision"].settings
    survey = dict(found["learner"].tensors)
    weights, settings = survey.pop("weights"), learner["arguments"]
    if decision["rule"] == "cumulative_share":
        settings["threshold"] = decision["threshold"]
    params = Params(xla.pad(weights), jax.device_put(survey))
    fitted = Fitted(learner["factory"], settings, params, training.settings["record"])
    if weights.shape != (pipeline.width, fitted.learner(tree).width):
        raise ValueError(f"weights of shape {weights.shape}")
    columns = Columns(training.settings["text_columns"], training.settings["label_columns"])
    return Parts(space, pipeline, fitted, columns)


def _hierarchy(component: Component) -> Hierarchy:
    ids, names = (tuple(unpack(component.tensors[name])) for name in ("ids", "names"))
    graph = build_graph(ids, [*map(tuple, component.tensors["edges"].tolist())])
    if not np.array_equal(graph.parents, component.tensors["parents"]):
        raise ValueError("its tree is not the one that its edges give")
    return Hierarchy(**vars(graph), ids=ids, names=names)
