import jax
import numpy as np
import pytest
import scipy.sparse

from hierjax import Hierarchy, HierjaxError
from tests.examples import DAG, ancestry, random_dag


def test_paths_of_ragged_depth_with_labels_on_inner_nodes():
    tree = Hierarchy.from_paths(["A: B: C", "A: Other", "D", ["D", "Other"]])
    assert tree.ids == ("A", "A: B", "A: B: C", "A: Other", "D", "D: Other")
    assert tree.names == ("A", "B", "C", "Other", "D", "Other")
    assert tree.parents.tolist() == [-1, 0, 1, 0, -1, 4]
    assert tree.depths.tolist() == [1, 2, 3, 2, 1, 2]
    assert tree.is_tree
    labels = [["A: B"], ["A: B: C", "D: Other"], []]
    assert tree.decode(tree.encode(labels)) == labels


def test_another_separator():
    assert Hierarchy.from_paths(["a/b"], separator="/").ids == ("a", "a/b")


def test_parents_keep_the_callers_columns():
    tree = Hierarchy.from_parents([2, -1, 1])
    assert tree.encode([[0], [2]]).tolist() == [[True, True, True], [False, True, True]]
    assert tree.depths.tolist() == [3, 1, 2]


def test_a_dag_is_closed_through_all_parents_and_derives_the_deepest():
    y = DAG.encode([["pump"]])
    assert {DAG.ids[node] for node in np.flatnonzero(y)} == {"pump", "power", "water", "home"}
    assert DAG.decode(y) == [["pump"]]
    assert DAG.parents[DAG.index("pump")] == DAG.index("water")
    assert not DAG.is_tree


@pytest.mark.parametrize("seed", range(5))
def test_encode_and_decode_agree_with_the_transitive_closure(seed):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 12)
    above, on = ancestry(dag, dag.edges), rng.random((20, 12)) < 0.2
    y = dag.encode([[dag.ids[node] for node in np.flatnonzero(row)] for row in on])
    np.testing.assert_array_equal(y, on @ above)
    specific = y & ~(y @ (above & ~np.eye(12, dtype=bool)))
    expected = [[dag.ids[node] for node in np.flatnonzero(row)] for row in specific]
    assert dag.decode(y) == dag.decode(scipy.sparse.csr_array(y)) == expected


def test_a_row_may_be_one_id():
    assert DAG.decode(DAG.encode(["fuse", "water"])) == [["fuse"], ["water"]]


def test_repeated_edges_count_once():
    assert Hierarchy.from_edges([("a", "b"), ("a", "b")]).is_tree


def test_it_is_a_pytree_of_arrays():
    assert jax.jit(lambda tree: tree)(DAG).ids == DAG.ids


def test_a_chain_deeper_than_pythons_stack():
    tree = Hierarchy.from_parents(np.arange(5000) - 1)
    assert tree.decode(tree.encode([[4999]])) == [[4999]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Hierarchy.from_edges(["ab", "bc"]), "pair"),
        (lambda: Hierarchy.from_edges([("a", "b"), ("b", "a"), ("b", "c")]), "cycle: '[ab]' ->"),
        (lambda: Hierarchy.from_edges([("a", "a")]), "cycle: 'a' -> 'a'"),
        (lambda: Hierarchy.from_parents([1, 0]), "cycle"),
        (lambda: Hierarchy.from_parents([-1, 2]), r"parents\[1\] is 2"),
        (lambda: Hierarchy.from_parents([-1.0, 0.5]), "integers"),
        (lambda: Hierarchy.from_parents([-1, 0], ids=["a", "a"]), "distinct"),
        (lambda: Hierarchy.from_paths([]), "at least one node"),
        (lambda: Hierarchy.from_paths("A: B"), "list of paths"),
        (lambda: Hierarchy.from_paths(["A: : B"]), "empty name"),
        (lambda: DAG.encode([["fuse"], ["pmup"]]), "row 1.*'pmup'.*did you mean 'pump'"),
        (lambda: DAG.decode(np.zeros((1, 3))), "5 nodes"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(HierjaxError, match=message):
        build()
