"""How a model was trained, as a component of a model file, and back."""

import math
from typing import Any

from hierjax.classifier.recipes import AUTO, RECIPES
from hierjax.errors import check_choice
from hierjax.io.columns import Columns
from hierjax.io.component import Component
from hierjax.io.frame import fold

_LABEL_CELLS = ("label_separator", "label_form")
# What `update` computes with: each fact's kind, and its bounds.
_FACTS = {
    "rows": (int, 1, 2**62),
    "epochs": (int, 0, 2**31 - 1),
    "seed": (int, 0, 2**32 - 1),
    "updates": (int, 0, 2**62),
    "mean_weight": (int | float, 0, math.inf),
    "calibrated_at": (int, 1, 2**62),
    "budget": (int | float, 0, math.inf),
}


def component(record: dict[str, Any], columns: Columns) -> Component:
    """The record of the training, and how its files were read."""
    settings = {"record": record, "text_columns": columns.text, "label_columns": columns.labels}
    settings |= {name: how for name in _LABEL_CELLS if (how := getattr(columns, name))}
    if [*map(fold, columns.id)] not in ([], ["id"]):
        settings["id_columns"] = columns.id
    return Component("training", settings=settings)


def columns(training: Component) -> Columns:
    """Where the command looks in new files, and how it reads their labels."""
    return Columns(
        training.setting("text_columns", list[str]),
        training.setting("label_columns", list[str]),
        training.setting("id_columns", list[str]) if "id_columns" in training.settings else (),
        label_separator=training.setting("label_separator", str | None),
        label_form=training.setting("label_form", str | None),
    )


def record(training: Component, *, has_exemplars: bool) -> dict[str, Any]:
    """The record, with all that an update needs."""
    facts = Component("record", settings=training.setting("record", dict))
    needed = {"rows", "epochs", "seed", *["budget", "calibrated_at"] * has_exemplars}
    for name, (kind, least, most) in _FACTS.items():
        if name in needed or name in facts.settings:
            facts.number(name, kind, least, most)
    name = facts.setting("learner", str)
    if name == AUTO or has_exemplars or "chosen" in facts.settings:
        name = facts.setting("chosen", dict).get("learner")
    check_choice("the learner", name, RECIPES)
    if has_exemplars:
        facts.setting("rows_left_out", bool | int)
    return facts.settings
