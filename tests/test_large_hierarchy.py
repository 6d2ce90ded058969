"""30,000 nodes, where one k × k array of floats would take 3.6 GB."""

import jax
import pytest
import scipy.sparse

import hierjax
from tests.examples import cases

NODES = 30_000
TREE = hierjax.Hierarchy.from_edges(
    [(node // 8 - 1, node) for node in range(8, NODES)]
    + [(node // 9, node) for node in range(1000, NODES, 7)]
)
LABELS = [[NODES - 1 - 1001 * row] for row in range(12)]
X, Y = scipy.sparse.eye_array(12, format="csr"), TREE.encode(LABELS)
LEARNERS = {
    "hieron": lambda: hierjax.hieron(TREE, batch=True),
    "multihieron": lambda: hierjax.multihieron(TREE, batch=True),
    "hm3": lambda: hierjax.hm3(TREE, c=100.0, loss="edge", scaling="sibling"),
    "hsvm": lambda: hierjax.hsvm(TREE),
    "hrls": lambda: hierjax.hrls(TREE),
    "crf": lambda: hierjax.crf(TREE, c=1000.0),
    "crf_global": lambda: hierjax.crf(TREE, c=100.0, normalisation="global"),
}


@pytest.mark.parametrize("build", cases(LEARNERS, quick="hm3"))
def test_it_learns_in_little_memory(build):
    def run(learner, x, y):
        predicted = hierjax.predict(learner, hierjax.fit(learner, x, y, epochs=20).params, x)
        return hierjax.metrics.micro_f1(TREE, y, predicted), hierjax.losses.path(TREE, y, predicted)

    arguments = build(), hierjax.as_features(X), Y
    program = jax.jit(run).lower(*arguments).compile()
    assert program.memory_analysis().temp_size_in_bytes < 100e6
    assert program(*arguments)[0] > 0.9


@pytest.mark.slow
def test_the_host_layer_too(tmp_path):
    texts = [f"word{row}" for row in range(12)]
    hierjax.train(texts, LABELS, hierarchy=TREE, learner="hsvm").save(tmp_path / "m.hjx")
    assert hierjax.load(tmp_path / "m.hjx").predict(texts) == LABELS
