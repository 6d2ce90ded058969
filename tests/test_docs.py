"""The examples in the docs run, and print what the docs say."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import hierjax
from hierjax.classifier.recipes import RECIPES
from hierjax.cli.flags import define_flags

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def as_pattern(shown):
    """`...` stands for any lines. Decimals and epochs vary with the machine."""
    pieces = re.split(r"(\.\.\.\n|\d+\.\d+|\d+(?= epochs))", shown)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [r"(?s:.*)" if piece == "...\n" else r"[\d.]+" for piece in pieces[1::2]]
    return "".join(pieces)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, capsys):
    code = "".join(blocks(page, "python"))
    exec(compile(code, page, "exec"), {})
    shown = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.M)
    assert shown
    assert capsys.readouterr().out.splitlines() == shown


@pytest.mark.parametrize("page", pages_with("console"))
def test_command_examples(page, command):
    session = "".join(blocks(page, "console"))
    steps = re.findall(r"^\$ hierjax (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert steps
    for line, shown in steps:
        outcome = command(*shlex.split(line))
        assert outcome.status == 0, outcome.err
        assert re.fullmatch(as_pattern(shown), outcome.out), outcome.out


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_public_name_flag_and_learner_is_documented():
    modules = filter(inspect.ismodule, (getattr(hierjax, name) for name in hierjax.__all__))
    names = [name for module in [hierjax, *modules] for name in module.__all__]
    flags = [f"--{name}" for name in define_flags() if name != "h"]
    in_code = re.findall(r"`[^`\n]+`", "".join(PAGES.values()))
    documented = set(re.findall(r"[\w-]+", " ".join(in_code)))
    assert {*names, *flags, *RECIPES} - documented == set()
