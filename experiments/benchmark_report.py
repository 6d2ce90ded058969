"""The benchmark's results as Markdown and as a plot."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.report import table


def tables(results: dict[str, Any]) -> str:
    """A line about the run, and three tables."""
    epochs = [
        [name, f"{times['microseconds_per_row']:.1f}", f"{times['compile_seconds']:.1f}"]
        for name, times in results["epochs"].items()
    ]
    ratios = [
        [
            ratio["work"],
            f"{ratio['seconds']:.3f}",
            ratio["reference"],
            f"{ratio['reference_seconds']:.3f}",
            f"{_ratio(ratio):.2f}",
            f"at most {ratio['target']}" if ratio["target"] else "about 1",
        ]
        for ratio in results["ratios"]
    ]
    accuracy = [
        [name, f"{np.mean(figures):.3f}", f"{min(figures):.3f}", f"{max(figures):.3f}"]
        for name, figures in results["truncated_f"].items()
    ]
    return "\n\n".join(
        [
            _title(results),
            table(["Learner", "µs per row and epoch", "Compilation, s"], epochs),
            table(["Work", "s", "Reference", "s", "Ratio", "Target"], ratios),
            table(["One epoch", "Truncated F, mean", "Lowest", "Highest"], accuracy),
        ]
    )


def plot(results: dict[str, Any]) -> bytes:
    """A PNG of the ratios against their targets."""
    ratios = results["ratios"]
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    names = [f"{ratio['work']}\nagainst {ratio['reference']}" for ratio in ratios]
    bars = axes.barh(names, [*map(_ratio, ratios)], color="#7ea6cf")
    axes.bar_label(bars, fmt="%.2f", label_type="center")
    targets = [ratio["target"] or np.nan for ratio in ratios]
    axes.plot(targets, names, "k|", markersize=22, markeredgewidth=2, label="target: at most")
    axes.invert_yaxis()
    axes.set_xlabel("hierjax's time over the reference's (lower is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", markerscale=0.6)
    figure.suptitle(_title(results), fontsize="medium")
    image = io.BytesIO()
    figure.savefig(image, dpi=120)
    return image.getvalue()


def _ratio(ratio: dict[str, Any]) -> float:
    return ratio["seconds"] / ratio["reference_seconds"]


def _title(results: dict[str, Any]) -> str:
    return (
        "{dataset}: {rows:,} rows, {features:,} features, {nodes:,} nodes; "
        "JAX {versions[jax]}, devices: {devices}"
    ).format_map(results)
