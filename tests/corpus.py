"""What tests of the host layer share: a seeded corpus with noisy labels, and saved models."""

from pathlib import Path

import numpy as np

MODELS = Path(__file__).parent / "fixtures" / "models"
SAMPLE = MODELS / "v1-text-hsvm.hjx"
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


def as_csv(texts, labels):
    rows = (f"{text},{';'.join(row)}\n" for text, row in zip(texts, labels, strict=True))
    return "text,labels\n" + "".join(rows)


def damaged(content, random):
    """Bytes that are cut off, flipped, zeroed or shifted."""
    at = random.choice([random.randrange(len(content)), len(content) - 1 - random.randrange(600)])
    flipped = bytes([content[at] ^ (1 << random.randrange(8))])
    middle = random.choice([flipped, flipped, flipped, b"", b"\xff" * 4, bytes(64)])
    return content[:at] + middle + content[at + max(len(middle), 1) :] * (random.random() < 0.9)
