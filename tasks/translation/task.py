"""Translation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any, ClassVar

from toolkit.data.rows import Record, Report, Scores
from toolkit.decoding.predictor import Predictor
from toolkit.text.sentences import split_sentences
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import has_unspaced_script

from .._generation.pairs import PairTask
from .._generation.schema import references
from .._generation.task import Output, plain_units, with_alternatives
from .defaults import TranslationDefaults
from .formats import TranslationReader
from .metric import TranslationDiagnostics, translation_scores
from .schema import TranslationSchema
from .settings import TranslationSettings, TranslationState


class TranslationTask(PairTask[TranslationSettings, TranslationState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "source": ("src", "source_text", "source_sentence", "input", "input_text", "original", "text", "sentence"),
        "target": ("tgt", "trg", "target_text", "target_sentence", "translation", "output", "reference", "references"),
    }
    main_metric = "bleu"

    schema_type = TranslationSchema
    defaults = TranslationDefaults()
    diagnostics = TranslationDiagnostics()
    settings_type = TranslationSettings
    state_type = TranslationState

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(settings, state)
        self.reader = TranslationReader(self.state)

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        sizes = [0, 0]
        for record in records:
            sizes = [sizes[0] + len(record["source"].encode()), sizes[1] + len(references(record)[0].encode())]
        self.state.length_ratio = round(sizes[1] / sizes[0], 2)

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        source = plain_units(record["source"])
        if len(self.fit_source(source, tokenizer)) < len(source):
            most = self.settings.decoder.max_source
            report.note(f"not trained on, as the source is over --decoder.max-source ({most} pieces)")
            return ()
        return self.pair_examples(source, record, tokenizer, report)

    def _parts(self, text: str, tokenizer: Tokenizer) -> Iterator[tuple[str, list[str]]]:
        """Each sentence with the whitespace before it. One that is too long to read at once comes in parts."""
        position, most = 0, self.settings.decoder.max_source
        for start, end in split_sentences(text):
            gap, source, done = text[position:start], plain_units(text[start:end]), 0
            while done < len(source):
                part = self.fit_source(source[done : done + most], tokenizer)
                yield gap, part
                gap, done = " ", done + len(part)
            position = end

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        parts = [list(self._parts(record["source"], predictor.tokenizer)) for record in records]
        stretch, n_best = 2 * max(self.state.length_ratio, 1), self.settings.search.n_best
        sources = [source for own in parts for _, source in own]
        found = iter(self.generate_from(sources, lambda read: (stretch * read).astype(int) + 10, predictor))
        predictions = []
        for record, own in zip(records, parts, strict=True):
            ranked = [next(found) for _ in own]
            gaps, tail = [gap for gap, _ in own], record["source"][len(record["source"].rstrip()) :]
            # The n-th alternative of a paragraph joins the n-th alternatives of its sentences.
            joined = [
                _joined(gaps, [outputs[min(rank, len(outputs) - 1)] for outputs in ranked], tail)
                for rank in range(max(map(len, ranked), default=1))
            ]
            explained = self.explained([source for _, source in own], [outputs[0] for outputs in ranked], predictor)
            predictions.append(with_alternatives(joined, n_best) | explained)
        return predictions

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return translation_scores([record["target"] for record in predicted], [references(record) for record in gold])


def _joined(gaps: list[str], outputs: list[Output], tail: str) -> Record:
    """Line breaks stay as they were. Between sentences on a line, the target's script decides on a space."""
    parts: list[str] = []
    for gap, output in zip(gaps, outputs, strict=True):
        if "\n" not in gap and "\r" not in gap:
            gap = " " if parts and not has_unspaced_script(parts[-1][-1:]) else ""
        parts += [gap, " ".join(output.text.split("\n"))]
    score = prod(output.score ** (1 / len(outputs)) for output in outputs)
    return {"target": "".join(parts) + (tail if "\n" in tail else ""), "score": round(float(score), 4)}
