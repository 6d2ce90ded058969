"""Which of Snowball's stemmers suits some texts."""

import collections
from collections.abc import Iterable

import Stemmer

from hierjax.text.analysis import tokens

_FUNCTION_WORDS = {
    "arabic": "في من على إلى أن عن مع هذا التي الذي",
    "armenian": "և է են էր որ այս իր համար",
    "basque": "eta da ez bat du ere dira baina zen dute",
    "catalan": "de la i el que els les amb per és una dels",
    "czech": "a se v na je že s z do pro jako nebo",
    "danish": "og i at det er en til af på ikke med jeg efter",
    "dutch": "de het een van en is dat niet op voor met zijn",
    "english": "the of and to a in is for with was that my",
    "esperanto": "la kaj de en estas al ne por kun mi",
    "estonian": "ja on ei et kui oli ka see aga või ning mis",
    "finnish": "ja on ei että kun oli myös se mutta tai sekä ovat",
    "french": "de la le les et des du un une est pour dans",
    "german": "der die und das den von mit ist nicht für ein eine",
    "greek": "και το να του της την με για των από",
    "hindi": "के है में की और से का को हैं पर",
    "hungarian": "a az és hogy nem is egy van meg volt",
    "indonesian": "yang dan di dengan untuk dari ini tidak pada itu",
    "irish": "an agus na ar go le tá sé bhí ag",
    "italian": "di e il la che per un è del non della con",
    "lithuanian": "ir kad yra su į iš tai buvo bet ar",
    "nepali": "र छ पनि हो यो भएको लागि छन् गर्न",
    "norwegian": "og i å det er en til av på ikke med jeg etter",
    "persian": "و در به از که این را با است برای",
    "polish": "i w na z się nie do że jest dla oraz",
    "portuguese": "de a o que e do da em um para com não",
    "romanian": "de și în la a cu pe este nu din pentru",
    "russian": "и в не на что с по как это для",
    "serbian": "i je u da se na za su sa је у да се",
    "spanish": "de la que el en y los del las un por con",
    "swedish": "och i att det är en till av på inte med jag för",
    "tamil": "ஒரு மற்றும் இந்த என்று இது அந்த என",
    "turkish": "ve bir bu için ile da de çok olarak daha",
    "yiddish": "און די דער איז אין ניט מיט דאס",
}
_COMMONEST_WORDS = 3000
_CHANCE = 0.003  # is added to each language's share of the words, since keywords have no others


def stemmer_for(texts: Iterable[str]) -> str | None:
    """The language whose function words the texts use most, and whose stemmer merges their words.

    It is None if no stemmer merges any, as in Chinese.

    >>> stemmer_for(["Putki vuotaa ja putket ovat vanhoja", "Putkessa on reikä"])
    'finnish'
    """
    counts = collections.Counter(word for text in texts for word in tokens(text))
    words, total = [word for word, _ in counts.most_common(_COMMONEST_WORDS)], counts.total()

    def merit(language: str) -> float:
        share = sum(counts[word] for word in tokens(_FUNCTION_WORDS[language])) / max(total, 1)
        stems = Stemmer.Stemmer(language, 0).stemWords(words)
        return (share + _CHANCE) * (len(words) - len({*stems}))

    merits = {name: merit(name) for name in _FUNCTION_WORDS if name in Stemmer.algorithms()}
    return max(merits, key=merits.__getitem__) if any(merits.values()) else None
