"""A seeded corpus of texts with noisy labels, common and rare."""

import numpy as np

PATHS = [f"{top}: {top}{leaf}" for top in "ABC" for leaf in range(4)]


def texts_and_labels(rows, seed=0, paths=PATHS):
    """A label's word is `cue` and its number. A text has it only now and then."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(1, len(paths) + 1) ** 1.3
    texts, labels = [], []
    for _ in range(rows):
        own = rng.choice(len(paths), rng.integers(1, 3), replace=False, p=chances / chances.sum())
        cues = [PATHS.index(paths[at]) for at in own for _ in range(rng.binomial(3, 0.45))]
        words = [f"cue{at}" for at in [*cues, *rng.integers(12, size=1)]]
        words += [f"noise{at}" for at in rng.integers(200, size=6)]
        texts.append(" ".join(rng.permutation(words)))
        labels.append([paths[at] for at in sorted(own)])
    return texts, labels
