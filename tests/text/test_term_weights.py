import numpy as np
import scipy.sparse
from scipy.stats import chi2_contingency

from hierjax.text.weights import fit_term_weights


def test_factors_follow_scipys_chi_square():
    rng = np.random.default_rng(0)
    x, y = rng.random((40, 6)) < 0.4, rng.random((40, 3)) < 0.4
    y[:, 0] = x[:, 2]

    def chi_square(term, node):
        table = np.histogram2d(term, node, bins=2)[0]
        speaks_for = np.linalg.det(table) > 0
        return chi2_contingency(table, correction=False).statistic * speaks_for

    expected = [(1 + max(chi_square(term * 1, node * 1) for node in y.T)) ** 0.25 for term in x.T]
    sparse = scipy.sparse.csr_array(x * 0.5)
    weights = fit_term_weights(sparse, y, most=6)
    np.testing.assert_allclose(weights.factors, expected, rtol=1e-5)
    row = x[x.any(axis=1)][:1] * expected
    found = weights.transform(sparse[x.any(axis=1)][:1]).toarray()
    np.testing.assert_allclose(found, row / np.linalg.norm(row), rtol=1e-5)
    assert fit_term_weights(sparse, y, most=1).columns.tolist() == [2]
