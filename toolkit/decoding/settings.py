"""Settings of the search."""

from dataclasses import dataclass

from toolkit.config.settings import setting
from toolkit.errors import UserError


@dataclass(frozen=True)
class SearchSettings:
    """How generated text is searched for."""

    beam: int = setting(5, "hypotheses kept at each step; 1 is greedy", ge=1, le=1000)
    n_best: int = setting(1, "outputs to give; all but the best go under `alternatives`", ge=1, le=1000)
    min_length: int = setting(1, "fewest words", ge=0, le=2000)
    max_length: int | None = setting(None, "most words", ge=1, le=5000)
    length_penalty: float = setting(1.0, "log-probability is divided by length to this power", ge=0, le=5)
    no_repeat_ngram: int = setting(0, "never repeat a run of this many words; 0 for no rule", ge=0, le=50)
    prune: float = setting(0.0, "drop hypotheses this far below the best in log-probability; 0 for none", ge=0, le=100)
    whole_copies: bool = setting(True, "a copy that has begun a new name or a number must finish it")
    consensus: bool = setting(False, "of the beam's outputs, give the one that shares most words with the others")

    def __post_init__(self) -> None:
        if self.max_length is not None and self.min_length > self.max_length:
            raise UserError(f"--min-length {self.min_length} is above --max-length {self.max_length}. Lower it.")
