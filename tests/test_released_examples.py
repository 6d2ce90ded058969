"""Every program in the released docs keeps working."""

import re

import pytest

from tests.test_docs import ANY_NUMBER, ROOT, blocks, check_examples, with_examples
from tests.test_long_commands import check_flags

TEXT = (ROOT / "tests" / "fixtures" / "released-examples.md").read_text(encoding="utf-8")
PAGES = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", TEXT, re.M | re.S))

# The release itself printed other numbers than its docs show here, so any number passes.
MISPRINTED = {
    "README.md": ["0.857", "0.86", "1.58"],
    "docs/command.md": ["0.93"],
    "docs/features.md": ["51 features and 10 nodes: 3 epochs, to a duality gap of 0.9"],
    "docs/quick-start.md": ["0.857"],
    "docs/tables.md": ["3 epochs", "Worn,0.9"],
}


@pytest.mark.slow
@pytest.mark.parametrize("page", with_examples(PAGES))
def test_released_examples_print_what_they_did(page, command, capsys, tmp_path, monkeypatch):
    text = PAGES[page]
    for misprint in MISPRINTED.get(page, []):
        assert misprint in text
        text = text.replace(misprint, re.sub(r"\d+\.\d+|\d+(?= epochs)", ANY_NUMBER, misprint))
    monkeypatch.chdir(tmp_path)
    check_examples(text, command, capsys)


@pytest.mark.parametrize("line", sorted({*blocks(TEXT, "sh").splitlines()}))
@pytest.mark.slow
def test_released_commands_have_valid_flags(line):
    check_flags(line)
