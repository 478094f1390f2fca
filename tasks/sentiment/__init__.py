"""Word-level sentiment: a polarity for every word, or opinion targets with their polarity."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.data.rows import Fields, Record, Row
from toolkit.settings import merge
from toolkit.tagging.task import TaggingTask
from toolkit.task import Scores

from .formats import review_rows
from .metric import word_scores

if TYPE_CHECKING:
    from .datamodule import SentimentDataModule

__all__ = ["SentimentTask"]


class SentimentTask(TaggingTask):
    """In a file of bare labels, each word is a span of its own."""

    join_bare = False
    public_set = "rest14"

    def file_rows(self, path: Path, encoding: str, fields: Fields) -> Iterator[Row]:
        return review_rows(path, encoding) or super().file_rows(path, encoding, fields)

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        labelled = total = 0
        for record in records:
            labelled += sum(len(span["text"].split()) for span in record["spans"])
            total += len(record["text"].split())
        self.state["every_word"] = labelled > 0.9 * total

    @property
    def main_metric(self) -> str:  # type: ignore[override]
        return "macro_f1" if self.state.get("every_word") else "f1"

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        defaults = super().defaults(records, words, pretrained)
        if not self.state["every_word"]:
            return defaults
        # A word's own polarity is a fact about the word, so here memorizing is the point.
        tagger = {"hide_spelling": 0.0, "hide_word": 0.0, "miss_cost": 0.0, "adversarial": 0.0}
        backbone = {"vocabulary": 30_000, "embedding": 64, "hidden": 64, "layers": 1, "dropout": 0.1}
        return merge(
            defaults, {"epochs": min(defaults["epochs"], 6 + 500_000 // words), "backbone": backbone, "tagger": tagger}
        )

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return super().score(predicted, gold) | word_scores(predicted, gold)

    def data_module(self) -> type["SentimentDataModule"]:
        from .datamodule import SentimentDataModule

        return SentimentDataModule
