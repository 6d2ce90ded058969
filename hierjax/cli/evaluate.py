"""Score a saved model on labelled rows."""

from collections.abc import Sequence

from absl import flags

from hierjax.cli.flags import SOURCE, model_path
from hierjax.cli.output import print_json, table
from hierjax.cli.sources import rows_for
from hierjax.errors import counted
from hierjax.model.model import load

USAGE = "FILE... --model=M"
FLAGS = ("model", *SOURCE, "label_column")
FORMATS = ("text", "json")


def run(files: Sequence[str], values: flags.FlagValues) -> None:
    """Of a named corpus, only the test rows are used."""
    model = load(model_path(values))
    corpus = rows_for(model, files, values, labels=True)
    figures = model._evaluate(corpus.inputs, corpus.labels, corpus.places)
    if values.format == "json":
        print_json(figures)
        return
    averages = [
        [
            average,
            *(f"{figures[f'{average}_{name}']:.3f}" for name in ("precision", "recall", "f1")),
        ]
        for average in ("micro", "macro")
    ]
    others = {
        "average precision": figures["average_precision"],
        "share of rows exactly right": 1 - figures["zero_one_loss"],
        "wrong nodes per row": figures["hamming_loss"],
        "path loss per row": figures["path_loss"],
        **{f"F1 at depth {depth}": f1 for depth, f1 in enumerate(figures["levelwise_f1"], 1)},
    }
    print(f"{counted(len(corpus), 'row')}, {counted(len(model.hierarchy), 'node')}\n")
    print(table([["", "precision", "recall", "F1"], *averages]), end="\n\n")
    print(table([[name, f"{value:.3f}"] for name, value in others.items()]))
