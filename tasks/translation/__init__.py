"""Translation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

from toolkit.data.rows import Fields, Record, Report
from toolkit.data.tokenizer import Tokenizer
from toolkit.data.words import has_unspaced_script, split_sentences
from toolkit.errors import shorten
from toolkit.generation.formats import is_language
from toolkit.generation.pairs import PairTask, references
from toolkit.generation.task import Output, plain_units, with_alternatives
from toolkit.task import Predictor, Scores, batch_for, epochs_for

from .metric import signatures, translation_scores
from .names import NameSettings

if TYPE_CHECKING:
    from .datamodule import TranslationDataModule

__all__ = ["TranslationTask"]


class TranslationTask(PairTask):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "source": ("src", "source_text", "source_sentence", "input", "input_text", "original", "text", "sentence"),
        "target": ("tgt", "trg", "target_text", "target_sentence", "translation", "output", "reference", "references"),
    }
    groups: ClassVar[Mapping[str, type]] = {**PairTask.groups, "names": NameSettings}
    main_metric = "bleu"
    public_set = "multi30k"

    def named(self, values: Record, fields: Fields) -> Record:
        if isinstance(nested := values.get("translation"), dict):  # the Hub's rows
            values = {key: value for key, value in values.items() if key != "translation"} | nested
        found, named = fields.find(tuple(values)), fields.rename(values)
        if found:
            if len(fields.chosen) == 2 and all(map(is_language, fields.chosen.values())):
                self.state.setdefault("languages", [fields.chosen["source"], fields.chosen["target"]])
            return named
        # Keys that are languages keep the direction of the first record, and later that of the trained model.
        languages = list(nested) if isinstance(nested, dict) else list(filter(is_language, values))
        if len(languages) == 2:
            self.state.setdefault("languages", languages)
        roles = dict(zip(self.state.get("languages", ()), ("source", "target"), strict=False))
        return {roles.get(key, key): value for key, value in values.items()}

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        sizes = [0, 0]
        for record in records:
            sizes = [sizes[0] + len(record["source"].encode()), sizes[1] + len(references(record)[0].encode())]
        self.state["length_ratio"] = round(sizes[1] / sizes[0], 2)

    def introduce(self, record: Record) -> list[str]:
        direction = " -> ".join(self.state.get("languages", ("source", "target")))
        return [f"{direction}: {shorten(record['source'], 100)} -> {shorten(references(record)[0], 100)}"]

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        small = words < 50_000
        return {
            "epochs": epochs_for(words, 9_000_000, 4, 25),
            "backbone": {
                "embedding": 128 if small else 256,
                "dropout": 0.15,
                "vocabulary": 6000 if words < 3e6 else 12_000,
            },
            "decoder": {"hidden": 128 if small else 256, "max_source": 200},
            "training": {"batch_tokens": batch_for(words // 2, 2400), "average": 0.05},
        }

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        source = plain_units(record["source"])
        if len(self.fit_source(source, tokenizer)) < len(source):
            most = self.settings["decoder"].max_source
            report.note(f"not trained on, as the source is over --decoder.max-source ({most} pieces)")
            return ()
        return self.pair_examples(source, record, tokenizer, report)

    def _parts(self, text: str, tokenizer: Tokenizer) -> Iterator[tuple[str, list[str]]]:
        """Each sentence with the whitespace before it. One that is too long to read at once comes in parts."""
        position, most = 0, self.settings["decoder"].max_source
        for start, end in split_sentences(text):
            gap, source, done = text[position:start], plain_units(text[start:end]), 0
            while done < len(source):
                part = self.fit_source(source[done : done + most], tokenizer)
                yield gap, part
                gap, done = " ", done + len(part)
            position = end

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        parts = [list(self._parts(record["source"], predictor.tokenizer)) for record in records]
        stretch, n_best = 2 * max(self.state["length_ratio"], 1), self.settings["search"].n_best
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

    def wrongness(self, predicted: Record, gold: Record) -> float:
        return 100 - self.score([predicted], [gold])["chrf"]

    def oddities(self, record: Record) -> Iterator[tuple[str, str]]:
        # In bytes, so that a Chinese character weighs about as much as its share of an English word.
        short, long = sorted(len(text.encode()) for text in (record["source"], references(record)[0]))
        if long > 3 * short + 20:
            yield "the two sides are of wildly unequal length", "See whether the pairs are out of step."

    def remarks(self, gold: list[Record]) -> list[str]:
        return signatures([references(record) for record in gold])

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "copy the source", [{"target": record["source"]} for record in records]

    def data_module(self) -> type["TranslationDataModule"]:
        from .datamodule import TranslationDataModule

        return TranslationDataModule


def _joined(gaps: list[str], outputs: list[Output], tail: str) -> Record:
    """Line breaks stay as they were. Between sentences on a line, the target's script decides on a space."""
    parts: list[str] = []
    for gap, output in zip(gaps, outputs, strict=True):
        if "\n" not in gap and "\r" not in gap:
            gap = " " if parts and not has_unspaced_script(parts[-1][-1:]) else ""
        parts += [gap, " ".join(output.text.split("\n"))]
    score = prod(output.score ** (1 / len(outputs)) for output in outputs)
    return {"target": "".join(parts) + (tail if "\n" in tail else ""), "score": round(float(score), 4)}
