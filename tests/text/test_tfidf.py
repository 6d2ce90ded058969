import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from hierjax.text.analysis import Analysis
from hierjax.text.tfidf import UNKNOWN, VocabularyCounter, VocabularyRules, fit_tfidf


@pytest.mark.parametrize(("rows", "least"), [(30, 1), (1000, 2)])
def test_it_equals_scikit_learns(rows, least):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"W{n}" for n in rng.zipf(1.5, rng.integers(12))) for _ in range(rows + 20)]
    texts, new = texts[:rows], [*texts[rows:], "", "unknown"]
    tfidf, x = fit_tfidf(texts)
    peer = TfidfVectorizer(sublinear_tf=True, min_df=least).fit(texts)
    assert set(tfidf.words) == peer.vocabulary_.keys()
    columns = [peer.vocabulary_[word] for word in tfidf.words]
    for ours, theirs in [(x, peer.transform(texts)), (tfidf.transform(new), peer.transform(new))]:
        np.testing.assert_allclose(ours.toarray(), theirs[:, columns].toarray(), atol=1e-6)


def test_under_an_open_vocabulary_unknown_words_count_in_the_length():
    counter = VocabularyCounter(Analysis(), VocabularyRules(count_unknown=True, spell_rare=True))
    counts = counter.add(["a b", "a c", "a"])
    tfidf, x = counter.vocabulary(), counter.transform(counts)
    assert (tfidf.words[0], x[:, [0]].nnz) == (UNKNOWN, 0)
    once = 1 + np.log(4 / 2)
    expected = np.array([np.hypot(once, (1 + np.log(2)) * once), 1, once, 0])
    found = tfidf.transform(["b x a y y", ""]).toarray()
    np.testing.assert_allclose(found, [expected / np.linalg.norm(expected), [0] * 4], rtol=1e-6)
