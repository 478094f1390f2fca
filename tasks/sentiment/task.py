"""Word-level sentiment: a polarity for every word, or opinion targets with their polarity."""

from collections.abc import Iterable

from toolkit.io.rows import Record, Scores

from .._tagging.task import TaggingTask
from .formats.parser import SentimentParser
from .metric import SentimentDiagnostics, word_scores


class SentimentTask(TaggingTask):
    """In a file of bare labels, each word is a span of its own."""

    join_bare = False

    parser = SentimentParser()
    public_set = "rest14"
    diagnostics = SentimentDiagnostics()

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        # In characters, since Chinese has no spaces to count words by.
        labelled = 0
        total = 0
        for record in records:
            places = {place for span in record["spans"] for place in range(span["start"], span["end"])}
            labelled += sum(not record["text"][place].isspace() for place in places)
            total += sum(map(len, record["text"].split()))
        self.state.every_word = labelled > 0.9 * total

    @property
    def main_metric(self) -> str:  # type: ignore[override]
        return "macro_f1" if self.state.every_word else "f1"

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return super().score(predicted, gold) | word_scores(predicted, gold)
