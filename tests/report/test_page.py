import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from hierjax import HierjaxError
from hierjax.report import plots, write_report
from hierjax.report.findings import Bin, Calibration, Counts, Curve
from hierjax.report.page import render
from tests.examples import DAG, FIGURE
from tests.report.evaluations import evaluation_of, worked_example


class Plot:
    """Reads positions off a plot by its own ticks."""

    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)

    def marks(self, kind):
        return self.root.findall(f"*[@class='{kind}']")

    def across(self, x):
        ticks = [(float(tick.get("x")), float(tick.text)) for tick in self.marks("tick")]
        return np.interp(float(x), *zip(*ticks, strict=True))

    def up(self, y):
        heights = [float(line.get("y1")) for line in self.marks("grid")]
        values = [float(tick.text) for tick in self.marks("tick end")]
        return np.interp(float(y), heights[::-1], values[::-1])

    def centres(self, kind):
        return [(self.across(dot.get("cx")), self.up(dot.get("cy"))) for dot in self.marks(kind)]


def test_bars_stand_at_their_depth_as_high_as_their_f1():
    plot = Plot(plots.level_bars([Counts(4, 4, 3), Counts(0, 0, 0), Counts(4, 4, 1)]))
    found = [
        (plot.across(float(bar.get("x")) + float(bar.get("width")) / 2), plot.up(bar.get("y")))
        for bar in plot.marks("bar")
    ]
    np.testing.assert_allclose(found, [(1, 0.75), (3, 0.25)], atol=1e-3)


def test_the_operating_point_is_at_recall_and_precision():
    plot = Plot(plots.precision_recall_plot(Curve([0.5, 1], [1, 0.5]), Counts(10, 4, 3)))
    np.testing.assert_allclose(plot.centres("point"), [(0.3, 0.75)], atol=1e-3)


def test_the_reliability_plot_has_a_dot_and_a_count_for_each_bin():
    bins = [Bin(0.1, 0.2, 12_345, 0.12, 0.3), Bin(0.9, 1, 7, 0.97, 0.6)]
    plot = Plot(plots.reliability_plot(Calibration(bins, 0.18)))
    np.testing.assert_allclose(plot.centres("dot"), [(0.12, 0.3), (0.97, 0.6)], atol=1e-3)
    assert [count.text for count in plot.marks("count")] == ["12k", "7"]


def test_without_probabilities_the_page_says_how_to_get_them():
    with_them, without = (render(worked_example(are_probabilities=are)) for are in (True, False))
    assert "calibration error 0.397" in with_them
    assert "--optimize" not in with_them
    assert "--optimize" in without
    assert "calibration error" not in without


@pytest.mark.parametrize(
    ("true", "given", "changes", "sentence"),
    [
        (["a1"], ["a1"], {}, "No node was wrongly given."),
        (["a1"], [[]], {"texts": [" "]}, "no node is predicted."),
        ([[]], ["a1"], {"texts": None}, "no node is true."),
        (["a1"], [[]], {"scores": np.full((1, 6), -np.inf)}, "nothing to plot."),
        ([], [], {}, "0 rows, 6 nodes"),
    ],
)
def test_a_part_with_nothing_to_show_says_so(true, given, changes, sentence):
    assert sentence in render(evaluation_of(FIGURE, true, given, **changes))


def test_other_parents_are_named():
    assert "also under <bdi>power</bdi>" in render(evaluation_of(DAG, ["pump"], ["fuse"]))


def test_nested_settings():
    settings = {"tried": [{"c": 0.1 + 0.2, "folds": [1, 2]}, {"c": 1}], "kernel": {"degree": 2}}
    page = render(worked_example(settings=settings))
    assert "<bdi>{c: 0.3, folds: [1, 2]}\n{c: 1}</bdi>" in page
    assert "<bdi>degree: 2</bdi>" in page


def test_a_path_that_cannot_be_written_is_bad_input(tmp_path):
    with pytest.raises(HierjaxError, match="cannot be written"):
        write_report(tmp_path / "missing" / "report.html", worked_example())


@pytest.mark.slow
def test_jinja_is_not_loaded_before_a_page_is_made():
    code = "import sys, hierjax.report; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
