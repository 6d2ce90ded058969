"""Where all the peers stand: each as it comes, once, on all cores."""

from collections.abc import Iterator
from typing import Any

import scipy.sparse

from experiments.benchmark.findings import Finding, Missing, Table
from experiments.benchmark.ours import FIT
from experiments.benchmark.processes import Side, launched_cost, launching, scratch, take_turns
from experiments.benchmark.setting import BIAS, Setting, micro_f1
from hierjax.classifier.recipes import RECIPES
from hierjax.cli.process import count_cores
from third_party.peers import PEERS, Unavailable, run_apart


def standings(setting: Setting) -> Iterator[Finding]:
    """Each side stops by its own rule. The peak is that of training and scoring the test rows."""
    plain, problem = setting.problem(), setting.problem(constant=BIAS)
    rows: list[list[Any]] = []
    data: dict[str, Any] = {"tree": problem.tree, "x": problem.x, "x_test": problem.x_test}
    data |= {"y": scipy.sparse.csr_array(problem.y), "ready": False}
    for name in ("flat_svm", "hsvm", "crf"):
        with Side(
            FIT, name=name, epochs=RECIPES[name].epochs, tol=RECIPES[name].tol, **data
        ) as side:
            [cost] = take_turns(1, [side], "train")
            mib = (side.measure("predict").peak_bytes or 0) / 2**20
            f1 = micro_f1(problem.y_test, side.call("on"))
        rows.append([f"hierjax, {name}", cost.seconds, cost.cold_seconds, mib, f1])
    arguments = plain.tree, plain.x, plain.y, plain.x_test
    for name in PEERS:
        with scratch() as folder:
            try:
                output = run_apart(
                    name, *arguments, threads=count_cores(), launcher=launching(folder)
                )
            except Unavailable as error:
                yield Missing(str(error))
                continue
            mib = (launched_cost(folder).peak_bytes or 0) / 2**20
        rows.append([name, "", output.seconds, mib, micro_f1(plain.y_test, output.on)])
    yield Table(["Training", "Warm, s", "Cold, s", "Peak, MiB", "Micro-F1"], rows)
