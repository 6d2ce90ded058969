"""From prepared rows to a model's parts, for a named learner or the automatic one."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
import tqdm

from hierjax.classifier.recipes import AUTO, RECIPES, adjustable, canonical, check_settings
from hierjax.engine.learner import positive
from hierjax.errors import HierjaxError
from hierjax.model import memory
from hierjax.model.auto.budget import DEFAULT_SECONDS, Budget
from hierjax.model.auto.ensemble import STEPS, fit_ensemble
from hierjax.model.auto.terms import choose_terms
from hierjax.model.auto.trials import Trials
from hierjax.model.calibration import calibrate, held_out_folds
from hierjax.model.course import PLAINLY, Running, check_running
from hierjax.model.features import TEXT_OPTIONS
from hierjax.model.fitting import fit_named
from hierjax.model.parts import Parts, check_decision
from hierjax.model.prepared import Prepared

DEFAULT_OBJECTIVE = "balanced"
_SETTLE_SCALING = {"scale", "kernel", "hash_features"}  # With these, auto does not choose to scale.


def train_parts(
    data: Prepared,
    learner: str | None,
    optimize: str | None = None,
    min_confidence: float | None = None,
    *,
    seed: int = 0,
    epochs: int | None = None,
    tol: float | None = None,
    progress: bool = True,
    running: Running = PLAINLY,
    **settings: Any,
) -> Parts:
    """See `train` for the arguments."""
    name = AUTO if learner is None else canonical(learner)
    check_settings(name, settings)
    check_running(seed, epochs, tol)
    check_decision(optimize, min_confidence)
    stopping = {
        key: value for key, value in [("epochs", epochs), ("tol", tol)] if value is not None
    }
    if name == AUTO:
        if running != PLAINLY:
            raise HierjaxError(
                "blocks, shards, several processes and checkpoints need a named learner, such as "
                "crf or hm3; auto keeps to its budget on one machine"
            )
        objective = optimize or DEFAULT_OBJECTIVE
        parts = _automatic(data, objective, int(seed), progress, **stopping, **settings)
    else:
        if min_confidence is not None and not RECIPES[name].has_probabilities:
            optimize = optimize or DEFAULT_OBJECTIVE
        settings |= stopping
        parts = _named(data, name, optimize, running, seed=seed, progress=progress, **settings)
    if "features" in data.options:
        parts = dataclasses.replace(parts, fitted=parts.fitted.noting({"reduced": True}))
    if parts.pipeline.support is not None:
        kept, fitted = parts.fitted.without_idle_rows()
        pipeline = parts.pipeline.with_support_rows(kept)
        parts = dataclasses.replace(parts, pipeline=pipeline, fitted=fitted)
    return dataclasses.replace(parts, columns=data.columns).deciding(None, min_confidence)


def _named(
    data: Prepared, name: str, objective: str | None, running: Running, **options: Any
) -> Parts:
    rows, nodes = data.sparse_y.shape
    if objective:
        memory.check_dense_labels("calibration", rows, nodes)
    pipeline, encoded = data.encoded(is_open=True) if objective else data.encoded()
    options["is_kernel"] = is_kernel = pipeline.support is not None
    settings = {key: options[key] for key in options.keys() & adjustable(name).keys()}
    sizes = rows, pipeline.features, nodes
    memory.check_learner(name, settings, *sizes, is_kernel=is_kernel, is_calibrated=bool(objective))
    tree, x = data.labels.hierarchy.graph, pipeline.finished(encoded)

    def trained_without(fold: Any) -> Parts:
        weights = data.weights * ~np.isin(np.arange(rows), fold)
        how = running.as_trial() if len(fold) else running
        fitted = fit_named(name, tree, x, data.sparse_y, weights=weights, running=how, **options)
        return Parts(data.labels, pipeline, fitted)

    parts = trained_without([])
    if objective is None:
        return parts
    examples = data.examples(encoded)
    if RECIPES[name].ranks_labels:  # so that the folds do not each look for one
        options["threshold"] = parts.fitted.settings["threshold"]
    folds = held_out_folds(examples, options["seed"])
    held_out = np.concatenate([trained_without(fold).evidence(examples.x[fold]) for fold in folds])
    calibration, figures = calibrate(
        tree, examples, np.concatenate(folds), held_out, parts.evidence, objective, options["seed"]
    )
    fitted = parts.fitted.noting({"held_out": figures})
    return dataclasses.replace(parts, fitted=fitted, calibration=calibration)


def _automatic(
    data: Prepared,
    objective: str,
    seed: int,
    progress: bool,
    *,
    budget: float | None = None,
    c: Any = None,
    **stopping: Any,
) -> Parts:
    means, trials = Budget(DEFAULT_SECONDS if budget is None else budget), Trials(seed)
    rows, nodes = data.sparse_y.shape
    memory.check_dense_labels(AUTO, rows, nodes)
    if "kernel" in data.options:  # before terms are chosen
        memory.check_kernel(rows)
    unit = float(data.weights.mean())  # The candidates suit weights of about 1.
    data = dataclasses.replace(data, weights=data.weights / np.float32(unit))
    c = None if c is None else float(np.asarray(positive("c", c)))
    inputs, features = data.inputs, {}
    layout = "{desc}: {bar} {n}/{total}"
    hide = None if progress else True
    with tqdm.tqdm(
        None, "making features", STEPS + 1, False, disable=hide, bar_format=layout
    ) as bar:
        if isinstance(inputs, list):
            given = {name: data.options[name] for name in data.options.keys() & {*TEXT_OPTIONS}}
            given.pop("encoder", None)
            features = choose_terms(inputs, data.y, data.weights, given, means, trials)
        elif _is_a_table_in_sparse_form(inputs) and not data.options.keys() & _SETTLE_SCALING:
            features = {"scale": True}
        pipeline, x = data.encoded(is_open=True, **features)
        forms = {"is_sparse": scipy.sparse.issparse(x), "is_kernel": pipeline.support is not None}
        memory.check_auto(rows, pipeline.features, nodes, **forms)
        examples = data.examples(x)
        parts = fit_ensemble(
            data.labels, pipeline, examples, objective, means, trials, bar, c=c, **stopping
        )
    chosen = features | parts.fitted.record["chosen"]
    facts = {"chosen": chosen} | ({} if unit == 1 else {"mean_weight": unit})
    return dataclasses.replace(parts, fitted=parts.fitted.noting(facts))


def _is_a_table_in_sparse_form(inputs: Any) -> bool:
    return scipy.sparse.issparse(inputs) and inputs.nnz > inputs.shape[0] * inputs.shape[1] / 2
