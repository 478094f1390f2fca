"""The decoder's settings, and what a generator learns from the data."""

from dataclasses import dataclass, field
from typing import Literal

from toolkit.config.groups import CellKind
from toolkit.config.settings import setting
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.errors import UserError


@dataclass(frozen=True)
class DecoderSettings:
    """The decoder of translation, summarization and captioning."""

    kind: Literal["parallel", "bahdanau"] = setting("parallel", "bahdanau attends inside the time loop")
    cell: CellKind = setting("gru", "the recurrent cell")
    attention: Literal["dot", "additive", "local", "hard", "none"] = setting("dot", "none is one fixed vector")
    heads: int = setting(4, "heads of dot attention", ge=1, le=16)
    window: int = setting(5, "positions on each side of local attention's centre", ge=1)
    hidden: int = setting(256, "width of the state", ge=1, le=4096)
    copy: bool | None = setting(None, "copy pieces from the source; by default, wherever there is attention on text")
    share_embeddings: bool = setting(True, "use the backbone's piece embeddings for the output too")
    dropout: float = setting(0.15, "dropout in the decoder", ge=0, lt=1)
    hide_previous: float = setting(0.0, "share of the previous pieces that training hides", ge=0, lt=1)
    label_smoothing: float = setting(0.1, "share of each target's probability spread over all pieces", ge=0, lt=1)
    max_source: int = setting(400, "most pieces of a source that are read at once", ge=8, le=20_000)
    max_target: int = setting(200, "most pieces of a target that is trained on", ge=2, le=5000)
    own_layer: bool = setting(False, "read the source again with a recurrent layer that no other head shares")

    def __post_init__(self) -> None:
        if self.copy and self.attention == "none":
            raise UserError("--decoder.copy looks at the source, and --decoder.attention none doesn't. Leave one out.")

    @property
    def copies(self) -> bool:
        return self.attention != "none" if self.copy is None else self.copy


@dataclass(frozen=True)
class GeneratingSettings:
    decoder: DecoderSettings
    search: SearchSettings


@dataclass
class GeneratingState:
    #: A bit for each piece that training has seen in a target, in hex. None is every piece, and "" is none yet.
    shortlist: str | None = None
    #: The weights of `quality.py`, and the score that nearly all of the validation split reached.
    quality: list[float] = field(default_factory=list)
    lowest_usual_score: float = 0.0


@dataclass
class PairState(GeneratingState):
    #: The hashes of the source words that recur in training, with spaces between them.
    familiar_hashes: str = ""
