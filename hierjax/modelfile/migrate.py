"""From the components of earlier formats to today's. Nothing else knows an earlier format.

Format 1 has more and smaller components, none of them nested, and each with a `version` of 1.
"""

from typing import Any

import numpy as np

from hierjax.errors import HierjaxError

Json = dict[str, Any]


def from_format_1(found: dict[str, Json], tensors: dict[str, np.ndarray]) -> Json:
    """Today's components, by type, from those of format 1. They are checked afterwards."""
    training, learner = found.pop("training"), found.pop("learner")
    record, settings = record_of_format_1(training["record"]), learner.pop("arguments")
    if "threshold" in (decision := found.pop("decision")):
        settings = settings | {"threshold": decision["threshold"]}
    del learner["factory"]  # Format 2 names the recipe.
    model = {
        "hierarchy": found.pop("hierarchy"),
        "labels": {"unseen": None} | found.pop("labels"),
        "featurizer": (featurizer := _featurizer(found)),
        "learner": {
            "name": (record["chosen"] or record)["learner"],
            "arguments": settings,
            "weights": learner.pop("weights"),
            "survey": learner,
            "bias": found.pop("constant")["value"],
            "term_weights": found.pop("emphasis", None),
            "kernel": (kernel := found.pop("kernel", None)) and _with_rows(kernel),
        },
        "stored_rows": (stored := found.pop("exemplars", None)) and _stored_rows(stored),
        "decision": {"min_confidence": found.pop("min_confidence", {"value": 0.0})["value"]},
        "columns": {
            "text": training["text_columns"],
            "labels": training["label_columns"],
            "id": training.get("id_columns", []),
            "label_separator": training.get("label_separator"),
            "label_form": training.get("label_form"),
        },
        "record": record,
    }
    if "calibrator" in found:
        is_text = featurizer.get("source", featurizer)["type"] in (
            "terms",
            "hashed_terms",
            "embeddings",
        )
        further = ["ridge", "votes", "nearest", "centroid", *(["name"] if is_text else [])]
        inputs = ["learner", *(further if stored else [])]
        model["calibration"] = _calibration(found, inputs, tensors)
    if found:
        raise HierjaxError(f"it has no use for its component {next(iter(found))!r}")
    return model


def record_of_format_1(record: Json) -> Json:
    """The record of a training, in which format 1 left out the keys that did not apply."""
    optional = "held_out", "budget", "chosen", "trials", "mean_weight", "calibrated_at"
    figures = dict(record)  # What remains of it is the last epoch's figure.
    left_out = figures.pop("rows_left_out", None)
    return {
        **{key: figures.pop(key) for key in ("learner", "seed", "rows", "epochs")},
        **{key: figures.pop(key, None) for key in optional},
        "updates": figures.pop("updates", 0),
        "reduced": figures.pop("reduced", False),
        "rows_left_out": None if left_out is None else bool(left_out),
        "last_figure": figures,
    }


def _featurizer(found: dict[str, Json]) -> Json:
    analysis = {"analysis": found.pop("analysis", None)}
    kinds: dict[str, Json] = {
        "tfidf": {"type": "terms"} | analysis,
        "hashed_terms": {"type": "hashed_terms"} | analysis,
        "used_columns": {"type": "matrix_columns"},
        "hashed_columns": {"type": "hashed_columns"},
        "table": {"type": "table", "scale": None},
    }
    kind = next((kind for kind in kinds if kind in found), None)
    featurizer = None if kind is None else kinds[kind] | found.pop(kind)
    if "embedding" in found:
        featurizer = {"type": "embeddings", "terms": featurizer} | found.pop("embedding")
    if featurizer is None:
        raise HierjaxError("it has no features")
    if "projection" in found:
        return {"type": "projection", "source": featurizer} | found.pop("projection")
    return featurizer


def _with_rows(part: Json, name: str = "rows", prefix: str = "") -> Json:
    """The part with a matrix, which was one tensor or the three of CSR, as one object."""
    part, rows = dict(part), None
    if f"{prefix}rows" in part:
        rows = {"type": "dense", "values": part.pop(f"{prefix}rows")}
    elif f"{prefix}starts" in part:
        rows = {key: part.pop(prefix + key) for key in ("starts", "columns", "values")}
        rows["type"] = "sparse"
    return part | {name: rows}


def _stored_rows(part: Json) -> Json:
    return _with_rows(_with_rows(part), "masses", "mass_")


def _calibration(found: dict[str, Json], inputs: list[str], tensors: dict[str, np.ndarray]) -> Json:
    network, cuts = found.pop("calibrator"), found.pop("thresholds")
    # Under `jax_enable_x64`, some of these were written in double precision.
    for key in {*network.values(), *cuts.values()} & tensors.keys():
        if tensors[key].dtype == np.float64:
            tensors[key] = tensors[key].astype(np.float32)
    return {
        "inputs": inputs,
        **{name: network.pop(name) for name in ("centre", "spread", "counts")},
        "network": network,
        "rules": {
            name: {"thresholds": cuts[f"{name}_thresholds"], "obliged": cuts[f"{name}_obliged"]}
            for name in ("micro", "macro", "balanced", "exact")
        },
        "objective": cuts["objective"],
    }
