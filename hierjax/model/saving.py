"""A model's parts as the components of a model file, and back.

A component's type and version fix its meaning for good. To change one, add a version and keep
reading the old. `docs/model-file.md` lists them.
"""

from typing import Any

import jax
import numpy as np

from hierjax import xla
from hierjax.classifier.recipes import ARRAY_LAYER_ONLY, BY_FACTORY, survey_names
from hierjax.engine.predict import weight_matrix
from hierjax.engine.state import Params
from hierjax.errors import HierjaxError, listing
from hierjax.exemplars import SCORES
from hierjax.hierarchy.graph import build_graph
from hierjax.hierarchy.named import Hierarchy
from hierjax.io.component import Component, pack
from hierjax.io.files import PathLike
from hierjax.labels.paths import checked_separator
from hierjax.labels.space import LabelSpace
from hierjax.model import saved_ensemble, saved_pipeline, saved_training
from hierjax.model.fitted import Fitted
from hierjax.model.parts import Parts

_ALWAYS = ("hierarchy", "labels", "constant", "learner", "decision", "training")
_CALIBRATION = ("calibrator", "thresholds")
_TYPES = (*_ALWAYS, "min_confidence", *saved_pipeline.TYPES, *saved_ensemble.TYPES)
_VERSIONS = dict.fromkeys(_TYPES, 1)
_LABEL = str | int | float


def as_components(parts: Parts) -> list[Component]:
    """What a model file holds."""
    tree, fitted = parts.labels.hierarchy, parts.fitted
    for node in tree.ids:
        if not isinstance(node, str | int):
            raise HierjaxError(f"only strings and integers can be saved as ids; got {node!r}")
    settings = dict(fitted.settings)
    decision = {"rule": "learner"}
    if fitted.recipe.ranks_labels:
        decision = {"rule": "cumulative_share", "threshold": settings.pop("threshold")}
    # On the host first, where a slice is a view and not a copy.
    params = jax.device_get(fitted.params)
    learnt: dict[str, Any] = {"weights": weight_matrix(fitted.learner(tree), params)}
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
                **({"unseen": parts.labels.unseen} if len(parts.labels.unseen) else {}),
            },
        ),
        *saved_pipeline.components(parts.pipeline),
        Component(
            "learner",
            settings={"factory": fitted.factory, "arguments": settings},
            tensors=learnt | params.survey,
        ),
        Component("decision", settings=decision),
        saved_training.component(fitted.record, parts.columns),
    ]
    if parts.exemplars is not None:
        components.append(saved_ensemble.exemplars_component(parts.exemplars))
    if parts.calibration is not None:
        components += saved_ensemble.calibration_components(parts.calibration)
    if parts.min_confidence:
        components.append(Component("min_confidence", settings={"value": parts.min_confidence}))
    return components


def as_parts(components: list[Component], path: PathLike) -> Parts:
    """The inverse of `as_components`. The path is for messages."""
    for component in components:
        _check_known(component, path)
    try:
        return _assemble(_by_type(components))
    except (TypeError, ValueError) as error:  # The factories have checks of their own.
        raise HierjaxError(f"{path}: the model's parts do not fit together: {error}") from None


def _check_known(component: Component, path: PathLike) -> None:
    factory = component.settings.get("factory") if component.type == "learner" else None
    is_new_learner = isinstance(factory, str) and factory not in BY_FACTORY
    if is_new_learner or component.version > _VERSIONS.get(component.type, 0):
        raise HierjaxError(
            f"{path}: the model needs {factory if is_new_learner else component.type!r} in version "
            f"{component.version}, which this hierjax lacks; upgrade to a newer hierjax"
        )


def _by_type(components: list[Component]) -> dict[str, Component]:
    found: dict[str, Component] = {}
    for component in components:
        component.require(component.version >= 1, "version", "be at least 1")
        if found.setdefault(component.type, component) is not component:
            raise HierjaxError(f"it has {component.type!r} twice")
    needed = _ALWAYS if found.keys().isdisjoint(saved_ensemble.TYPES) else (*_ALWAYS, *_CALIBRATION)
    if missing := [kind for kind in needed if kind not in found]:
        raise HierjaxError(f"it lacks {listing(missing)}")
    return found


def _assemble(found: dict[str, Component]) -> Parts:
    tree, pipeline = _hierarchy(found["hierarchy"]), saved_pipeline.pipeline(found)
    space, fitted = _labels(found["labels"], tree), _fitted(found, tree, pipeline.width)
    stored, calibration, least = None, None, None
    if "exemplars" in found:
        stored = saved_ensemble.exemplars(found["exemplars"], pipeline.features - 1, len(tree))
    if "calibrator" in found:
        scores = 1 + (SCORES + pipeline.takes_text if stored else 0)
        calibration = saved_ensemble.calibration(found, scores, len(tree))
    if "min_confidence" in found:
        least = found["min_confidence"].setting("value", int | float)
    columns = saved_training.columns(found["training"])
    return Parts(space, pipeline, fitted, columns, stored, calibration).deciding(None, least)


def _hierarchy(component: Component) -> Hierarchy:
    ids = tuple(component.packed("ids", list[str | int]))
    component.require(0 < len(ids) == len({*ids}), "ids", "be some, and distinct")
    names = tuple(component.packed("names", list[_LABEL], len(ids)))
    edges = component.indices("edges", (None, 2), range(len(ids)))
    graph = build_graph(ids, [*map(tuple, edges.tolist())])
    parents = component.indices("parents", (len(ids),), range(-1, len(ids)))
    component.require(np.array_equal(graph.parents, parents), "parents", "follow from the edges")
    return Hierarchy(**vars(graph), ids=ids, names=names)


def _labels(component: Component, tree: Hierarchy) -> LabelSpace:
    aliases = component.packed("aliases", dict[str, str | int])
    component.require({*aliases.values()} <= {*tree.ids}, "aliases", "stand for nodes")
    unseen = np.zeros(0, np.int32)
    if "unseen" in component.tensors:
        unseen = component.indices("unseen", (None,), range(len(tree)))
    return LabelSpace(
        hierarchy=tree,
        spellings=component.packed("spellings", list[_LABEL], len(tree)),
        separator=checked_separator(component.setting("separator", str)),
        given=component.setting("given", bool),
        aliases=aliases,
        unseen=unseen,
    )


def _fitted(found: dict[str, Component], tree: Hierarchy, features: int) -> Fitted:
    learner, decision = found["learner"], found["decision"]
    factory, settings = learner.setting("factory", str), learner.arguments()
    learner.require(settings.keys().isdisjoint(ARRAY_LAYER_ONLY), "arguments", "be plain settings")
    recipe = BY_FACTORY[factory]
    rule = "cumulative_share" if recipe.ranks_labels else "learner"
    decision.require(decision.setting("rule", str) == rule, "rule", f"be {rule!r} for {factory}")
    if recipe.ranks_labels:
        settings["threshold"] = decision.number("threshold", int | float, 0, 1)
    built = recipe.factory(tree, **settings)
    weights = learner.floats("weights", (features, built.width))
    survey = {name: learner.marks(name, len(tree)) for name in survey_names(built)}
    params = Params(_on_device(weights), jax.device_put(survey))
    record = saved_training.record(found["training"], has_exemplars="exemplars" in found)
    return Fitted(factory, settings, params, record)


def _on_device(weights: np.ndarray) -> jax.Array:
    """`xla.pad` with one copy. That would make one to reach the device, and another to pad it."""
    rows, width = weights.shape
    padded = xla.aligned_empty((rows, xla.padded(width)), weights.dtype)
    padded[:, :width], padded[:, width:] = weights, 0
    return jax.device_put(padded, may_alias=True)
