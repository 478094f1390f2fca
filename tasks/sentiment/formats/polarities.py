"""One name for each polarity, so that files of different formats can be trained on together."""

_NAMES = {"positive": "POS", "negative": "NEG", "neutral": "NEU", "conflict": "CONFLICT"}


def polarity(name: str) -> str:
    return _NAMES.get(name.lower(), name)


def is_polarity(name: object) -> bool:
    return isinstance(name, str) and polarity(name).upper() in _NAMES.values()
