"""The names of languages, as columns, keys and suffixes have them."""

import re
from collections.abc import Iterable

from toolkit.io.rows import plain_name

# Codes that are common words or names of columns too, such as `id`, `cat` and `run`, are left out.
_LANGUAGES = frozenset(
    """af am ar az be bg bn bs ca cs cy da de el en eo es et eu fa fi fr ga gl gu ha he hi hr hu hy ig is it ja jv ka
    kk km kn ko ku ky lb lg ln lo lt lv mg mk ml mn mr ms mt my nb ne nl nn no ny om pa pl ps pt ro ru rw sd si sk sl
    sn sq sr sv sw ta te tg th ti tk tl tn tr ug uk ur uz vi wo xh yi yo zh zu
    afr amh ara arb aze bul ces cmn cym deu ell eng epo eus fas fra fre ger gle glg guj hau heb hin hrv hye ibo isl
    ita jpn kaz khm kor lav lug mkd mlt msa mya nld npi pol por ron rus slk slv sna spa sqi srp swa swe swh tgl tha
    tur ukr urd uzb vie wol xho yor yue zho zul
    afrikaans albanian amharic arabic armenian basque bengali bulgarian burmese catalan chinese croatian czech danish
    deutsch dutch english esperanto estonian finnish french georgian german greek gujarati hausa hebrew hindi
    hungarian icelandic igbo indonesian irish italian japanese kannada kazakh khmer kinyarwanda korean latin latvian
    lithuanian luganda malay malayalam marathi nepali norwegian pashto persian polish portuguese punjabi romanian
    russian serbian sinhala slovak slovenian somali spanish swahili swedish tagalog tamil telugu thai turkish twi
    ukrainian urdu uzbek vietnamese welsh wolof xhosa yoruba zulu""".split()  # noqa: SIM905
)
_SCRIPTS = "Latn|Cyrl|Arab|Deva|Hans|Hant|Jpan|Hang|Ethi|Beng|Grek|Hebr|Thai|Taml|Telu|Mymr|Khmr|Tibt|Geor|Armn"
_WITH_SCRIPT = re.compile(rf"[a-z]{{2,3}}[_-]({_SCRIPTS})")
_CODE = re.compile(r"[a-z]{2,3}([_-][A-Z]{2})?|[A-Z]{2,3}")
_OTHER_COLUMNS = frozenset(("id", "idx", "uid", "sid", "key", "url", "doc", "row", "num", "nr", "len", "tag", "set"))


def is_language(name: str) -> bool:
    """`de`, `pt-BR`, `ace_Arab`, `German` or `english_sentence`."""
    first, _, rest = plain_name(name).partition("_")
    is_known = first in _LANGUAGES and (not rest or rest in ("text", "sentence", "sentences") or _is_region(name))
    return is_known or _WITH_SCRIPT.fullmatch(name.strip()) is not None


def language_code(name: str) -> str:
    """`pt` for `pt-BR`."""
    return re.split("[-_ ]", name)[0].lower()


def _is_region(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z]{2,3}[_-]([A-Za-z]{2}|[A-Z][a-z]{3})", name.strip()) is not None


def language_names(names: Iterable[str]) -> list[str]:
    """Those that name languages. There are thousands of codes, so beside one known language, any code will do."""
    names = list(names)
    known = list(filter(is_language, names))
    coded = [name for name in names if _CODE.fullmatch(name.strip()) and plain_name(name) not in _OTHER_COLUMNS]
    either = [name for name in names if name in known or name in coded]
    return either if len(known) == 1 and len(either) == 2 else known


def find_language(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or else the only one of its language: `en` finds `EN-US`, and `en-US` finds `en`."""
    by_name = {plain_name(name): name for name in names}
    language = plain_name(wanted).partition("_")[0]
    related = [name for plain, name in by_name.items() if plain.partition("_")[0] == language]
    if plain_name(wanted) in by_name:
        return by_name[plain_name(wanted)]
    return related[0] if len(related) == 1 else None
