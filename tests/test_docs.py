"""The examples in the docs run and print what the docs say, and the docs' links and names hold."""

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
    for path in [
        ROOT / "README.md",
        ROOT / "CHANGELOG.md",
        *sorted(ROOT.glob("docs/*.md")),
        ROOT / "third_party/README.md",
    ]
}
ANY_NUMBER = "<any number>"
TOLERANCE = 0.01


def blocks(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def with_examples(pages):
    return [name for name, text in pages.items() if re.search("^```(python|console)", text, re.M)]


def is_close(shown, printed):
    """Decimals may differ by the tolerance, or by one in the last digit if both are coarser."""
    digits = max(len(number.partition(".")[2]) for number in (shown, printed))
    return round(abs(float(shown) - float(printed)), 9) <= max(TOLERANCE, 10**-digits)


def line_matches(shown, printed):
    """Decimals must be close and seconds are free. All else must be equal, whole numbers too."""
    shown = re.sub(r"\d+\.\d+(?= s\b)", ANY_NUMBER, shown)
    pieces = re.split(rf"({ANY_NUMBER}|\d+\.\d+)", shown)
    numbers = pieces[1::2]
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [r"(\d+(?:\.\d+)?)" if n == ANY_NUMBER else r"(\d+\.\d+)" for n in numbers]
    found = re.fullmatch("".join(pieces), printed)
    return bool(found) and all(
        number == ANY_NUMBER or is_close(number, other)
        for number, other in zip(numbers, found.groups(), strict=True)
    )


def lines_match(shown, printed):
    """A shown line `...` stands for any lines."""
    if not shown:
        return not printed
    if shown[0] == "...":
        return any(lines_match(shown[1:], printed[i:]) for i in range(len(printed) + 1))
    if not printed or not line_matches(shown[0], printed[0]):
        return False
    return lines_match(shown[1:], printed[1:])


def check_examples(text, command, capsys):
    """Runs a page's commands and then its Python, in an empty working folder."""
    shutil.copytree(ROOT / "examples", "examples")
    session, code = blocks(text, "console"), blocks(text, "python")

    steps = re.findall(r"^\$ hierjax (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert "".join(f"$ hierjax {line}\n{shown}" for line, shown in steps) == session
    for line, shown in steps:
        outcome = command(*shlex.split(line))
        assert outcome.status == 0, outcome.err
        assert lines_match(shown.splitlines(), outcome.out.splitlines()), f"{line}\n{outcome.out}"

    exec(compile(code, "<example>", "exec"), {})
    shown = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.M)
    assert steps or shown
    assert capsys.readouterr().out.splitlines() == shown


@pytest.mark.slow
@pytest.mark.parametrize("page", with_examples(PAGES))
def test_examples_print_what_the_page_shows(page, command, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_examples(PAGES[page], command, capsys)


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("31,Leak,0.886", "31,Leak,0.881"),
        ("Leak: 0.89", "Leak: 0.88566774"),
        ("a gap of 0.9%", "a gap of 0.8%"),
        ("Saved after 5.2 s.", "Saved after 41.0 s."),
        (f"{ANY_NUMBER} epochs", "12 epochs"),
        ("a\n...\nb 0.50\n...", "a\nb 0.90\nb 0.50"),
    ],
)
def test_the_comparison_accepts(shown, printed):
    assert lines_match(shown.splitlines(), printed.splitlines())


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("31,Leak,0.857", "31,Leak,0.886"),
        ("Leak: 0.93", "Leak: 0.88566774"),
        ("Worn,0.9", "Worn,1.000"),
        ("a gap of 0.9%", "a gap of 0.5%"),
        ("dripping +1.22", "dripping -1.22"),
        ("3 epochs", "5 epochs"),
        ("1.2 scores", "9.9 scores"),
        ("31,Leak,0.886", "31,Fuse,0.886"),
        ("a", "a\nb"),
        ("a\nb", "a"),
        ("...\nb 0.50", "a\nb 0.90"),
    ],
)
def test_the_comparison_refuses(shown, printed):
    assert not lines_match(shown.splitlines(), printed.splitlines())


def anchors(path):
    prose = re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", PAGES[page])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        assert not anchor or anchor in anchors(path)


@pytest.mark.parametrize("page", PAGES)
def test_named_source_paths_exist(page):
    paths = re.findall(r"`((?:hierjax|tests|experiments|examples)/[\w./-]*)`", PAGES[page])
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_public_name_flag_and_learner_is_documented():
    modules = filter(inspect.ismodule, (getattr(hierjax, name) for name in hierjax.__all__))
    names = [name for module in [hierjax, *modules] for name in module.__all__]
    flags = [f"--{name}" for name in define_flags() if name != "h"]
    in_code = re.findall(r"`[^`\n]+`", "".join(PAGES.values()))
    documented = set(re.findall(r"[\w-]+", " ".join(in_code)))
    assert {*names, *flags, *RECIPES} - documented == set()
