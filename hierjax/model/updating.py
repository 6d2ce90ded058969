"""Learning from further rows, without the earlier ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tqdm

from hierjax.decisions.calibration import row_counts
from hierjax.errors import HierjaxError, listing, warn
from hierjax.exemplars import fit_exemplars
from hierjax.hierarchy.named import Hierarchy
from hierjax.labels.paths import normal
from hierjax.labels.space import LabelSpace, Rows
from hierjax.model.arguments import weighted_rows
from hierjax.model.auto.budget import Budget
from hierjax.model.auto.ensemble import emphasised, fit_ensemble, rows_to_store
from hierjax.model.auto.trials import Trials
from hierjax.model.examples import Examples
from hierjax.model.growth import grown, moved
from hierjax.model.parts import Parts
from hierjax.model.prepared import check_labelled, unlabelled
from hierjax.model.refitting import gone_on, refitted

_GROWTH_TO_RECALIBRATE = 2


def updated(parts: Parts, inputs: Any, rows: Rows, places: Sequence[str], weights: Any) -> Parts:
    """The model after these rows too. Its labels and its terms grow by those that are new."""
    space = parts.labels.extended(rows, places)
    _check_updatable(parts, space)
    check_labelled(unlabelled(rows, places))
    _warn_of_bare_names(parts.labels.hierarchy, space.hierarchy)
    inputs, record = parts.pipeline.accepted(inputs), parts.fitted.record
    unit = np.float32(1 if weights is None else record.get("mean_weight", 1))
    inputs, y, weights = weighted_rows(inputs, space.encode(rows, places), weights)
    pipeline, columns = parts.pipeline, np.arange(parts.pipeline.features - 1)
    if not record.get("reduced"):
        pipeline, columns = grown(pipeline, inputs, record["rows"])
    new = Examples(pipeline.encoded(inputs), y, weights / unit)
    total = record["rows"] + len(new)

    changes: dict[str, Any] = {"labels": space, "pipeline": pipeline}
    if calibration := parts.calibration:
        changes["calibration"] = dataclasses.replace(
            calibration,
            calibrator=calibration.calibrator.with_rows(row_counts(y)),
            rules={name: rule.widened(y.shape[1]) for name, rule in calibration.rules.items()},
        )
    wider = dataclasses.replace(parts, **changes)
    if parts.exemplars is None:
        result = dataclasses.replace(wider, fitted=gone_on(parts, wider, columns, new))
    else:
        result = _with_exemplars(parts, wider, columns, new, total)
    facts = {"rows": total, "updates": record.get("updates", 0) + 1}
    return dataclasses.replace(result, fitted=result.fitted.noting(facts))


def _check_updatable(parts: Parts, space: LabelSpace) -> None:
    learner, nodes = parts.fitted.learner(parts.labels.hierarchy), len(parts.labels.hierarchy)
    obstacles = {
        "a kernel, whose weights belong to its training rows": parts.pipeline.support is not None,
        "a learner that solves for all rows at once": learner.solve is not None,
        "weights for all labelings, which leave no room for new labels": learner.width != nodes
        and len(space.hierarchy) > nodes,
    }
    for obstacle, holds in obstacles.items():
        if holds:
            raise HierjaxError(f"this model has {obstacle}; train it again on the old and new rows")


def _warn_of_bare_names(old: Hierarchy, new: Hierarchy) -> None:
    """`Leak`, given for `Water: Leak`, becomes a node of its own."""
    known = {*map(normal, old.names)}
    tops = (new.names[at] for at in range(len(old), len(new)) if new.parents[at] < 0)
    if again := [name for name in tops if normal(name) in known]:
        warn(
            f"these become new top nodes, though deeper nodes have their names: {listing(again)}; "
            "to mean those, give their whole paths"
        )


def _with_exemplars(
    old: Parts, parts: Parts, columns: np.ndarray, new: Examples, total: int
) -> Parts:
    """The exemplars stand for the earlier rows. While they hold all, nothing is forgotten."""
    stored, record = old.exemplars, old.fitted.record
    assert stored is not None
    assert old.calibration is not None
    budget, seed = Budget(record["budget"]), record["seed"]
    earlier = Examples.unmerged(
        moved(stored.rows, columns, new.x.shape[1]), stored.weights, stored.masses
    )
    data, is_whole = earlier.followed_by(new), not record["rows_left_out"]

    has_grown = total >= _GROWTH_TO_RECALIBRATE * record["calibrated_at"]
    if is_whole and (has_grown or _brings_first_unlabelled(earlier, new)):
        objective, quiet = old.calibration.objective, tqdm.tqdm(disable=True)
        pipeline = dataclasses.replace(parts.pipeline, emphasis=None)
        anew = fit_ensemble(parts.labels, pipeline, data, objective, budget, Trials(seed), quiet)
        facts = anew.fitted.record | {"calibrated_at": total}
        facts["chosen"] = record["chosen"] | facts["chosen"]
        kept: dict[str, Any] = {"columns": old.columns, "min_confidence": old.min_confidence}
        return dataclasses.replace(anew, fitted=anew.fitted.noting(record | facts), **kept)

    if is_whole:
        pipeline = emphasised(parts.pipeline, data, np.arange(len(data)), budget)
        parts = dataclasses.replace(parts, pipeline=pipeline)
        fitted = refitted(old, parts, data)
    else:
        if (emphasis := old.pipeline.emphasis) is not None:
            emphasis = dataclasses.replace(emphasis, columns=columns[emphasis.columns])
            pipeline = dataclasses.replace(parts.pipeline, emphasis=emphasis)
            parts = dataclasses.replace(parts, pipeline=pipeline)
            columns = np.arange(len(emphasis.columns))
        fitted = gone_on(old, parts, columns, data)
    x, weights, masses = data.merged()
    rows = rows_to_store(masses, budget.exemplars(masses.shape[1]), seed + total)
    exemplars, _ = fit_exemplars(stored.likeness, x[rows], weights[rows], masses[rows])
    fitted = fitted.noting({"rows_left_out": not is_whole or len(rows) < len(weights)})
    return dataclasses.replace(parts, fitted=fitted, exemplars=exemplars)


def _brings_first_unlabelled(earlier: Examples, new: Examples) -> bool:
    """A second stage that saw only labelled rows takes low scores all round as a sign for each."""
    return bool(earlier.y.any(axis=1).all() and not new.y.any(axis=1).all())
