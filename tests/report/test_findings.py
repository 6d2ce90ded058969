import numpy as np
import pytest
import sklearn.metrics

from hierjax.report import findings
from tests.examples import DAG, FIGURE, random_problem
from tests.report.evaluations import evaluation_of, worked_example

A, B, A1, A2, B1, B2 = range(6)
EXAMPLE = worked_example()


def test_the_outline_puts_children_after_their_parent_by_support():
    nodes = findings.outline(EXAMPLE)
    assert [(node.column, node.depth, node.counts) for node in nodes] == [
        (A, 1, (5, 5, 5)),
        (A2, 2, (3, 1, 0)),
        (A1, 2, (1, 3, 1)),
        (B, 1, (1, 1, 0)),
        (B2, 2, (1, 0, 0)),
        (B1, 2, (0, 1, 0)),
    ]
    ratios = {node.column: (node.counts.precision, node.counts.recall) for node in nodes}
    assert [ratios[node] for node in (A1, B1, B2)] == [(1 / 3, 1), (0, None), (None, 0)]


def test_a_node_with_two_parents_appears_once():
    nodes = findings.outline(evaluation_of(DAG, ["pump"], ["pump"]))
    assert [DAG.ids[node.column] for node in nodes] == ["power", "fuse", "home", "water", "pump"]
    assert [node.other_parents for node in nodes] == [[], [], [], [], [DAG.index("power")]]
    assert nodes[1].counts.f1 is None


def test_levels_agree_with_the_figures():
    levels = findings.levels(EXAMPLE)
    assert levels == [(6, 6, 5), (5, 5, 1)]
    assert [level.f1 for level in levels] == pytest.approx(EXAMPLE.figures["levelwise_f1"])


def test_the_curve_takes_ties_together_and_stops_short_of_what_cannot_be_predicted():
    curve = findings.precision_recall(EXAMPLE)
    hits, accepted = np.array([4, 5, 6, 8, 9, 10]), np.array([4, 6, 11, 13, 14, 15])
    assert curve.recall == pytest.approx(hits / 11)
    assert curve.precision == pytest.approx(hits / accepted)


def test_a_long_curve_is_some_of_scikit_learns_points():
    tree, _, truth = random_problem(0, rows=100)
    scores = np.float32(truth + np.random.default_rng(0).normal(size=truth.shape))
    labels = tree.decode(truth)
    curve = findings.precision_recall(evaluation_of(tree, labels, labels, scores=scores), most=20)
    precision, recall, _ = sklearn.metrics.precision_recall_curve(truth.ravel(), scores.ravel())
    assert (len(curve.recall), curve.recall[-1]) == (20, 1)
    distances = np.hypot(*map(np.subtract.outer, curve, (recall, precision)))
    assert distances.min(axis=1).max() < 1e-6


def test_calibration():
    bins, error = findings.calibration(EXAMPLE)
    expected = [
        (0.1, 0.2, 1, 0.15, 1),
        (0.3, 0.4, 1, 0.35, 1),
        (0.4, 0.5, 2, 0.45, 1),
        (0.6, 0.7, 3, 0.65, 1 / 3),
        (0.7, 0.8, 2, 0.75, 0),
        (0.8, 0.9, 2, 0.85, 1 / 2),
        (0.9, 1.0, 4, 0.95, 1),
    ]
    np.testing.assert_allclose(bins, expected, rtol=1e-5)
    assert error == pytest.approx((0.85 + 0.65 + 1.1 + 0.95 + 1.5 + 0.7 + 0.2) / 15, rel=1e-5)
    assert findings.calibration(worked_example(are_probabilities=False)) is None


def test_too_general_or_too_specific_is_no_confusion():
    assert findings.confusions(EXAMPLE) == [(A2, A1, 2, 3), (B2, A1, 1, 1)]
    assert findings.confusions(EXAMPLE, most=1) == [(A2, A1, 2, 3)]


def test_confusions_count_past_a_byte():
    evaluation = evaluation_of(FIGURE, ["a1"] * 300, ["b1"] * 300)
    assert findings.confusions(evaluation) == [(A1, B1, 300, 300)]


def test_the_surest_wrong_nodes_and_of_equals_the_deepest():
    assert findings.surest_wrong(EXAMPLE) == [
        (2, A1, pytest.approx(0.85), {A2: False, B2: False}, {A1: False}),
        (4, B1, pytest.approx(0.75), {A: True}, {A2: False, B1: False}),
        (1, A1, pytest.approx(0.65), {A2: False}, {A1: False}),
    ]
    assert len(findings.surest_wrong(EXAMPLE, most=2)) == 2


def test_the_surest_misses_leave_out_what_the_model_cannot_predict():
    found = findings.surest_missed(EXAMPLE)
    assert [(mistake.row, mistake.node) for mistake in found] == [(2, A2), (1, A2), (3, A2)]
    assert found[-1].given == {A: True}
    for changes in ({"known": 5}, {"scores": np.float32([[0, 1, 0, 0, 0, -np.inf]])}):
        assert findings.surest_missed(evaluation_of(FIGURE, ["b2"], ["B"], **changes)) == []
