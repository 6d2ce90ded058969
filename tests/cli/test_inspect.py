import json
from pathlib import Path

import pytest

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_awkward_files(case, command, monkeypatch):
    monkeypatch.chdir(INPUTS)
    outcome = command("inspect", *case["args"], "--format=json")
    if "expect" in case:
        facts = outcome.json()
        assert {name: facts[name] for name in case["expect"]} == case["expect"]
    else:
        assert (outcome.status, outcome.out) == (2, "")
        assert all(word in outcome.err for word in case["error_mentions"])


def test_it_draws_the_tree_with_counts(command, write):
    write("a.csv", "text,labels\nx,A: B\ny,A: B; C\n,A\nz,\n")
    assert command("inspect", "a.csv").out.splitlines() == [
        "a.csv: a table with commas; text from 'text'; labels from 'labels'",
        "",
        "4 rows, with 1.00 labels each; 1 without a label, 1 empty",
        "3 nodes, 2 at the top, 2 deep: a tree",
        "",
        "node  rows",
        "A        3",
        "  B      2",
        "C        1",
    ]


def test_slips_are_reported(command):
    assert "differ only in case or spacing" in command("inspect", INPUTS / "slips.csv").err


def test_a_taxonomy_alone(command):
    facts = command("inspect", f"--hierarchy={INPUTS / 'edges.tsv'}", "--format=json").json()
    assert (facts["rows"], facts["nodes"], facts["is_tree"]) == (0, 4, False)


def test_control_characters_do_not_reach_the_terminal(command, write):
    write("a.csv", "text,labels\nx,\x1b[2Jred\x9b\n")
    assert "\\x1b[2Jred\\x9b" in command("inspect", "a.csv").out
    outcome = command("inspect", "a.csv", "--format=json")
    assert outcome.out.isascii()
    assert outcome.json()["label_counts"] == {"\x1b[2Jred\x9b": 1}
