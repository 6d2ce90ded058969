"""Rows that would give each other's answer away."""

import numpy as np
import scipy.sparse

from hierjax.training.data import Examples, copy_groups


def bags(rows=200, terms=3000):
    rng = np.random.default_rng(0)
    x = np.zeros((rows, terms), np.float32)
    for row in x:
        row[rng.choice(terms - 300, 30, replace=False)] = 1
    return x, rng.random((rows, 3)) < 0.5


def test_a_greeting_or_a_reference_number_does_not_hide_a_copy():
    x, y = bags()
    greeted, numbered = x[:50].copy(), x[50:100].copy()
    greeted[:, -1] = 1
    numbered[np.arange(50), -np.arange(2, 52)] = 5
    rows = scipy.sparse.csr_array(np.vstack([x, greeted, numbered]))
    assert copy_groups(rows, np.vstack([y, y[:100]])).tolist() == [*range(200), *range(100)]


def test_other_labels_part_near_copies_but_not_equal_rows():
    x, y = bags()
    near = x[:1].copy()
    near[0, -1] = 1
    rows = scipy.sparse.csr_array(np.vstack([x, near, x[1:2]]))
    assert copy_groups(rows, np.vstack([y, ~y[:2]]))[200:].tolist() == [200, 1]


def test_near_rows_of_a_table_are_no_copies():
    x = 10 + np.random.default_rng(0).random((20, 8), np.float32)
    for form in np.asarray, scipy.sparse.csr_array:
        assert copy_groups(form(x), np.ones((20, 1), bool)).tolist() == [*range(20)]


def test_a_group_is_stored_as_its_weighted_mean():
    x, y = bags()
    x[1], y[1], weights = x[0], y[0], np.ones(200, np.float32)
    x[1, -1], weights[1] = 1, 3
    rows, totals, _ = Examples(scipy.sparse.csr_array(x), y, weights).merged()
    np.testing.assert_allclose(rows.toarray(), [(x[0] + 3 * x[1]) / 4, *x[2:]])
    assert totals[:2].tolist() == [4, 1]
