"""Every program in the released docs keeps working."""

import re

import pytest

from tests.test_docs import ANY_NUMBER, ROOT, blocks, check_examples, with_examples
from tests.test_long_commands import check_flags

TEXT = (ROOT / "tests" / "fixtures" / "released-examples.md").read_text(encoding="utf-8")
PAGES = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", TEXT, re.M | re.S))

# Any number passes in these. The release itself printed others than its docs show, or they come
# from the default learner, which those docs say may improve.
FREE = {
    "README.md": ["0.857", "0.962", "0.86", "1.58", "110 features"],
    "docs/command.md": ["0.93", "110 features"],
    "docs/features.md": ["51 features and 10 nodes: 3 epochs, to a duality gap of 0.9"],
    "docs/quick-start.md": ["0.857", "0.962", "110 features"],
    "docs/tables.md": ["3 epochs", "Worn,0.9"],
}
# The changelog has the reasons for these.
REWORDED = {
    "the cosine kernel with penalty=1.": "ridge regression with penalty=1.",
    "learner is crf; --learner names another.": "is a calibrated crf; see --learner.",
    "\n30 rows, 10 nodes\n": "\n30 training rows, 10 nodes\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("page", with_examples(PAGES))
def test_released_examples_print_what_they_did(page, command, capsys, tmp_path, monkeypatch):
    text = PAGES[page]
    for shown in FREE.get(page, []):
        assert shown in text
        text = text.replace(shown, re.sub(r"\d+\.\d+|\d+(?= epochs| features$)", ANY_NUMBER, shown))
    for before, now in REWORDED.items():
        text = text.replace(before, now)
    monkeypatch.chdir(tmp_path)
    check_examples(text, command, capsys)


@pytest.mark.parametrize("line", sorted({*blocks(TEXT, "sh").splitlines()}))
@pytest.mark.slow
def test_released_commands_have_valid_flags(line):
    check_flags(line)
