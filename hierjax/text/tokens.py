"""Words in any script. Saved models depend on these exact rules."""

import functools
import re
import unicodedata

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3041-\u3096\u30a1-\u30fa"
    "\u30fc\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060\ufe0e\ufe0f\ufeff"))
_ASCII = "".join(c.lower() if c.isalnum() or c == "_" else " " for c in map(chr, range(128)))


def tokens(text: str) -> list[str]:
    """Runs of letters, digits and combining marks, after NFKC normalisation and case folding.

    A run in a script without spaces gives its characters and their adjacent pairs.

    >>> tokens("Straße B-52, 東京")
    ['strasse', 'b', '52', '東', '京', '東京']
    """
    if text.isascii():
        return text.translate(_ASCII).split()
    text = unicodedata.normalize("NFKC", text).casefold().translate(_INVISIBLE)
    found = []
    for unspaced, word in _pattern().findall(text):
        if word:
            found.append(word)
        else:
            found += [*unspaced, *(unspaced[at : at + 2] for at in range(len(unspaced) - 1))]
    return found


@functools.cache
def _pattern() -> re.Pattern[str]:
    # `\w` leaves out the marks, which would cut most words of Hindi or Tamil apart.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"([{_UNSPACED}]+)|({letter}+(?:[{marks}]+{letter}*)*)")
