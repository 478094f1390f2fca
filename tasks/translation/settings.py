"""A translator's settings, and what it learns from the data."""

from dataclasses import dataclass, field

from toolkit.config.settings import setting

from .._generation.settings import GeneratingSettings, PairState


@dataclass(frozen=True)
class NameSettings:
    """Teaching a translator to copy."""

    share: float = setting(0.05, "share of the training pairs that get a made-up name or number", ge=0, le=1)


@dataclass(frozen=True)
class TranslationSettings(GeneratingSettings):
    names: NameSettings


@dataclass
class TranslationState(PairState):
    #: The source's language and the target's, where the files name them.
    languages: list[str] = field(default_factory=list)
    #: Bytes of the targets for each byte of the sources.
    length_ratio: float = 1.0
