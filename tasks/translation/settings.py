"""A translator's settings, and what it learns from the data."""

from dataclasses import dataclass, field
from typing import Any

from toolkit.config.settings import setting
from toolkit.decoding.hypotheses import SearchSettings

from .._generation.settings import GeneratingSettings, PairState


@dataclass(frozen=True)
class NameSettings:
    """Teaching a translator to copy."""

    share: float = setting(0.05, "share of the training pairs that get a made-up name or number", ge=0, le=1)
    code_switch: float = setting(
        0.05, "share that get a word's translation put in the source, as terms are", ge=0, le=1
    )


@dataclass(frozen=True)
class TranslationSearchSettings(SearchSettings):
    """How a translation is searched for."""

    glossary: Any = setting(
        None, "a table of source and target terms; an empty target keeps the term as it is", is_usual=True, is_path=True
    )
    language: str | None = setting(None, "the source's language code, for finding sentences; by default, as trained")


@dataclass(frozen=True)
class TranslationSettings(GeneratingSettings):
    search: TranslationSearchSettings
    names: NameSettings


@dataclass
class TranslationState(PairState):
    #: The source's language and the target's, where the files name them.
    languages: list[str] = field(default_factory=list)
    #: Bytes of the targets for each byte of the sources.
    length_ratio: float = 1.0
    #: The hashes of the source words that usually have a capital inside a sentence, with spaces between them.
    capital_hashes: str | None = None
    opens_with_capital: bool = True
