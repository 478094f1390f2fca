"""The names of languages, as columns, keys and suffixes have them."""

import re
from collections.abc import Iterable

from toolkit.data.rows import plain_name

_LANGUAGES = frozenset(
    """af am ar az be bg bn ca cs cy da de el en eo es et eu fa fi fr ga gl gu ha he hi hr hu hy is it ja ka kk km
    kn ko lo lt lv mk ml mn mr ms mt my nb ne nl nn no pa pl ps pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur
    uz vi xh yo zh zu ara ces cmn deu eng fra ger hin ita jpn kor nld pol por rus spa swe tur zho arabic bengali
    chinese czech danish deutsch dutch english finnish french german greek hebrew hindi hungarian indonesian italian
    japanese korean norwegian persian polish portuguese romanian russian spanish swahili swedish tamil thai turkish
    ukrainian urdu vietnamese yoruba""".split()  # noqa: SIM905
)


def is_language(name: str) -> bool:
    """`de`, `pt-BR`, `German` or `english_sentence`."""
    first, _, rest = plain_name(name).partition("_")
    return first in _LANGUAGES and (not rest or rest in ("text", "sentence", "sentences") or _is_region(name))


def _is_region(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z]{2,3}[_-]([A-Za-z]{2}|[A-Z][a-z]{3})", name.strip()) is not None


def find_language(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or else the only one of its language: `en` finds `EN-US`, and `en-US` finds `en`."""
    by_name = {plain_name(name): name for name in names}
    language = plain_name(wanted).partition("_")[0]
    related = [name for plain, name in by_name.items() if plain.partition("_")[0] == language]
    if plain_name(wanted) in by_name:
        return by_name[plain_name(wanted)]
    return related[0] if len(related) == 1 else None
