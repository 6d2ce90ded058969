"""The steps of training, in their order.

`prepare` goes from a corpus to labels and features, and `fit_classifier` from those to a
classifier. A stream gets to the second step through `stream.prepare_stream`.
"""

import dataclasses

import numpy as np
import tqdm

from hierjax.classifier.classifier import Classifier, TrainingRecord
from hierjax.classifier.recipes import AUTO
from hierjax.errors import counted, warn
from hierjax.features.fit import fit_featurizer, texts_if_meant
from hierjax.io.corpus import Corpus
from hierjax.labels.space import fit_labels
from hierjax.training import auto, memory
from hierjax.training.config import TrainConfig
from hierjax.training.data import (
    Choices,
    TrainingData,
    check_labelled,
    check_repeats,
    kernel_columns,
    weighted_rows,
)
from hierjax.training.folds import calibration_folds, fit_calibration, held_out_scores
from hierjax.training.linear import Ending, drop_idle_support_rows, fit_linear


def prepare(corpus: Corpus, config: TrainConfig) -> TrainingData:
    """Learns the labels and the features of the training rows."""
    check_labelled(any(corpus.labels), corpus.places[0])
    labels = fit_labels(corpus.labels, corpus.places, corpus.taxonomy, config.path_separator)
    y = labels.encode_sparse(corpus.labels, corpus.places)
    check_repeats(len(corpus), y.sum(axis=0))
    inputs = texts_if_meant(corpus.inputs, config.features)
    inputs, y, weights = weighted_rows(inputs, y, corpus.weights)
    memory.check_before_features(config, *y.shape)
    used = kernel_columns(corpus) if config.features.kernel == "precomputed" else None
    inputs = used.transform(used.check(inputs)) if used else inputs

    options, choices = config.features, Choices()
    with _steps(config, "making features", 1):
        if config.learner == AUTO:  # Its candidates suit weights of about 1.
            choices = Choices(mean_weight=float(weights.mean()))
            weights = weights / np.float32(choices.mean_weight)
            choices += auto.choose_features(inputs, y, weights, config)
            options = dataclasses.replace(options, **choices.chosen)
        featurizer, x = fit_featurizer(
            inputs, labels.hierarchy.graph, y, options, count_unknown=bool(config.optimize)
        )
    return TrainingData(labels, used or featurizer, x, y, weights, options, corpus.columns, choices)


def fit_classifier(data: TrainingData, config: TrainConfig) -> Classifier:
    """Trains the scorers. With an objective, it then calibrates them on held-out rows."""
    memory.check_training(data, config)
    folds, choices, storing = calibration_folds(data, config), data.choices, None
    with _steps(config, "choosing a learner", 4) as bar:
        if config.learner == AUTO:
            storing = auto.start_storing_rows(data, config, folds)
            choices += auto.choose_learner(data, config)
            config = auto.with_chosen_learner(config, choices)

        _next_step(bar, f"training {config.learner}")
        linear, ending = fit_linear(data, config)
        _warn_if_tol_was_missed(config, ending)
        held_out = [held_out_scores(data, config, linear, folds)] if folds else []

        _next_step(bar, "storing rows")
        stored_rows = None
        if storing:
            stored_rows, scores, kernel_choices = storing.result()
            held_out, choices = [*held_out, scores], choices + kernel_choices

        _next_step(bar, "calibrating")
        classifier = Classifier(
            labels=data.labels,
            featurizer=data.featurizer,
            linear=linear,
            stored_rows=stored_rows,
            columns=data.columns,
            record=_make_record(data, config, ending, choices),
        )
        if folds:
            classifier = fit_calibration(classifier, data, config, folds, held_out)
    return drop_idle_support_rows(classifier).with_decision(None, config.min_confidence)


def _make_record(
    data: TrainingData, config: TrainConfig, ending: Ending, choices: Choices
) -> TrainingRecord:
    figure = "mean_loss" if ending.figure == "loss" else ending.figure  # `loss` is a setting
    record = TrainingRecord(
        learner=config.learner,
        seed=config.seed,
        rows=len(data),
        epochs=ending.epochs,
        # Its last digits depend on the number of devices, and the file should not.
        last_figure={figure: float(f"{ending.value:.4g}")},
        reduced=data.options.features is not None,
    )
    if config.budget is None:
        return record
    return dataclasses.replace(
        record,
        learner=AUTO,
        budget=float(config.budget.seconds),
        chosen=choices.chosen,
        trials=choices.trials,
        mean_weight=None if choices.mean_weight == 1 else choices.mean_weight,
        calibrated_at=len(data),
        rows_left_out=choices.rows_left_out,
    )


def _warn_if_tol_was_missed(config: TrainConfig, ending: Ending) -> None:
    if config.tol is not None and not ending.converged:
        warn(
            f"{config.learner} missed tol={config.tol} after {counted(ending.epochs, 'epoch')}: "
            f"its {ending.figure} is {ending.value:.3g}"
        )


def _steps(config: TrainConfig, title: str, count: int) -> tqdm.tqdm:
    """A progress bar over auto's steps. A named learner shows its epochs instead."""
    hide = None if config.progress and config.learner == AUTO else True
    layout = "{desc}: {bar} {n}/{total}"
    return tqdm.tqdm(desc=title, total=count, leave=False, disable=hide, bar_format=layout)


def _next_step(bar: tqdm.tqdm, title: str) -> None:
    bar.set_description_str(title)
    bar.update()
