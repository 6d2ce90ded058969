import pytest

from hierjax.text.analysis import tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't re-use FL350_b!", ["don", "t", "re", "use", "fl350_b"]),
        ("Küche KU\u0308CHE", ["küche", "küche"]),
        ("ΟΔΟΣ οδος", ["οδοσ", "οδοσ"]),
        ("Течёт кран", ["течёт", "кран"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("ﬁre Ａ１ hy\u00adphen", ["fire", "a1", "hyphen"]),
        ("水漏れTAP", ["水", "漏", "れ", "水漏", "漏れ", "tap"]),
        (" … ", []),
    ],
)
def test_words(text, expected):
    assert tokens(text) == expected


def test_the_shortcut_for_ascii_gives_the_same_words():
    text = "a".join(map(chr, range(128)))
    assert [*tokens(text), "é"] == tokens(text + " é")
