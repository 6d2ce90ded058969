"""Small corpora in their publishers' forms, made up here."""

import numpy as np
import scipy.sparse

TOPICS = ["C15", "C151", "C1511", "CCAT", "E11", "ECAT", "GCAT", "GPOL"]
CLOSED = {
    "C15": {"CCAT", "C15"},
    "C151": {"CCAT", "C15", "C151"},
    "C1511": {"CCAT", "C15", "C151", "C1511"},
    "E11": {"ECAT", "E11"},
    "GPOL": {"GCAT", "GPOL"},
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def nodes_of(tree, y):
    return [{tree.ids[node] for node in np.flatnonzero(row)} for row in y]


def stories(rows, seed=0):
    """Distinct vectors, with the first and the last feature among them, and a topic for each."""
    random = np.random.default_rng(seed)
    columns = np.c_[np.zeros(rows, int), 1 + np.arange(rows), np.full(rows, 47_235)]
    values = random.integers(1, 1000, columns.shape) / 1024
    x = scipy.sparse.csr_array(
        (values.ravel(), columns.ravel(), 3 * np.arange(rows + 1)), (rows, 47_236)
    )
    return x, random.choice(list(CLOSED), rows).tolist()


def write_subset(root, name, x, topics):
    index = "".join(f"{number}\t{code}\n" for number, code in enumerate(TOPICS))
    put(root / "rcv1/label_index.tsv", "index\tcode\n" + index)
    rows = zip(topics, x.indices.reshape(-1, 3), x.data.reshape(-1, 3), strict=True)
    lines = [
        f"{TOPICS.index(topic)} " + " ".join(map("{}:{}".format, columns + 1, values))
        for topic, columns, values in rows
    ]
    put(root / f"rcv1/{name}.svm", "\n".join(lines))


def write_reports(root, rows):
    """An ASRS export, in which report n has the ACN 1000 + n."""
    anomalies = ["Conflict NMAC", "ATC Issue All Types; Conflict Airborne Conflict"]
    lines = [" ,Events,Report 1", "ACN,Anomaly,Narrative", ""]
    lines += [f"{1000 + n},{anomalies[n % 2]},café {n} kind{n % 2}" for n in range(rows)]
    put(root / "asrs/exports/export.csv", "\n".join(lines))
