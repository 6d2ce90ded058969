"""H-M³ against itself: its two ways to a direction, and a sweep against single fits."""

import os
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import hierjax
from experiments.benchmark.findings import Finding, Missing, Ratio
from experiments.benchmark.ours import DIRECTIONS, FIT, SWEEP
from experiments.benchmark.processes import Side, take_turns
from experiments.benchmark.setting import Setting
from hierjax.cli.process import count_cores

_LP_ROWS = 400  # A linear program takes milliseconds.


def direction(setting: Setting) -> Iterator[Finding]:
    """On the gradients that rows have after an epoch, and then within a whole epoch."""
    problem, repeats = setting.problem(), setting.few_repeats
    tree, rows = problem.tree, np.random.default_rng(0).permutation(len(problem.y))[:_LP_ROWS]
    x, y, learner = problem.x[rows], problem.y[rows], hierjax.hm3(tree)
    params = hierjax.fit(learner, problem.x, problem.y, key=jax.random.key(0)).params
    hamming = np.where(y, np.float32(-1), np.float32(1))
    gradients = np.asarray(hierjax.scores(learner, params, x)) + hamming
    with (
        Side(DIRECTIONS, tree=tree, gradients=gradients, direction="dp") as dp,
        Side(DIRECTIONS, tree=tree, gradients=gradients, direction="lp") as lp,
    ):
        cost, reference = take_turns(repeats, [dp, lp], "find")
        ours, theirs = (np.sum(side.call("find") * gradients, axis=1) for side in (dp, lp))
    same = np.isclose(ours, theirs, atol=1e-4)
    work, quality = f"H-M³, {len(y)} directions by DP", f"equal optima for {same.sum()} rows"
    yield Ratio(work, "LP (HiGHS)", cost, reference, 1 / 100, quality, bool(same.all()))

    job: dict[str, Any] = {"name": "hm3", "tree": tree, "x": x, "y": y}
    with Side(FIT, **job) as dp, Side(FIT, settings={"direction": "lp"}, **job) as lp:
        cost, reference = take_turns(repeats, [dp, lp], "train")
    yield Ratio(f"H-M³, one epoch on {len(y)} rows by DP", "LP (HiGHS)", cost, reference)


def sweep(setting: Setting) -> Iterator[Finding]:
    """One epoch for each of 16 values of c."""
    if count_cores() < 2 or not hasattr(os, "sched_setaffinity"):
        yield Missing("it needs two cores, and a system that can confine a process to one")
        return
    problem, values = setting.problem(), np.logspace(-2, 1, 16, dtype=np.float32)
    job: dict[str, Any] = {"tree": problem.tree, "x": problem.x, "y": problem.y, "values": values}
    with (
        Side(SWEEP, together=True, **job) as together,
        Side(SWEEP, one_core=True, together=False, **job) as singly,
    ):
        cost, reference = take_turns(setting.few_repeats, [together, singly], "train")
    work = f"H-M³, 16 values of c on {count_cores()} cores"
    yield Ratio(work, "16 fits on one core", cost, reference, 0.6)
