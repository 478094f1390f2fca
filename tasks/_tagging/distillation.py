"""What labels text for a tagger: a Hub model, one of ours, a language model, or a term list."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.config.groups import DataOptions, DistillationSettings
from toolkit.console import log
from toolkit.data.batching import by_length
from toolkit.data.scoring import span_set
from toolkit.distillation.hub_models import Aligner, hub_model, hub_tokenizer, teacher_precision, window_of
from toolkit.distillation.labeller import (
    LEAST_PROBABILITY,
    Distillation,
    Labeller,
    ModelLabeller,
    PseudoLabel,
    TrainableLabeller,
    has_architecture,
)
from toolkit.distillation.prompt import Prompt
from toolkit.io.pattern_tables import read_patterns
from toolkit.io.rows import Record, Report
from toolkit.io.term_tables import TERMS, read_term_table
from toolkit.text.offsets import covering
from toolkit.text.padding import length_mask
from toolkit.text.words import FINE, Splitter, Words, split_words, takes_space

from .decoding import PREDICTION_TOKENS, level_scores
from .examples import word_spans
from .formats.records import span_record
from .nesting import by_depth, by_level, in_order, take_free
from .patterns import Patterns
from .prompt import SpanPrompt
from .pseudo_labels import Passage, Scored, passages_of, pseudo_labels_of
from .schemes import BEGIN, END, INSIDE, SINGLE, UNNAMED, allowed_transitions, is_outside, is_prefixed, tag_count
from .task import TaggingTask
from .terms import listed_spans, matcher_of, with_labels

_AUTO_CLASS = "AutoModelForTokenClassification"
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
_DECODED_WORDS = 4096
_TINY = 1e-9
_JOINERS = ".&'’"
_LONGEST_ABBREVIATION = 4
# F1 is highest when spans are kept from about half of it on (Lipton et al. 2014).
_KEPT_BY_ENSEMBLE = 0.4


class TagSet:
    """A Hub model's tags, in any scheme: which label each has, and whether it always opens a span."""

    def __init__(self, tags: Sequence[str], join_bare: bool) -> None:
        names = [None if is_outside(tag) else (tag[2:] or UNNAMED) if is_prefixed(tag) else tag for tag in tags]
        self.labels = list(dict.fromkeys(filter(None, names)))
        #: (tags, labels): the tags that open a span, those that may go on with one, and those that one may go on from.
        self._opens, self._follows, self._leads = np.zeros((3, len(tags), len(self.labels)), np.float32)
        self._is_outside = np.array([name is None for name in names], np.float32)
        for index, (tag, name) in enumerate(zip(tags, names, strict=True)):
            if name is not None:
                role = tag[0].upper() if is_prefixed(tag) else "I" if join_bare else "S"
                label = self.labels.index(name)
                (self._opens if role in "BSU" else self._follows)[index, label] = 1
                self._leads[index, label] = role not in "ELSU"

    def without_opening(self, probabilities: np.ndarray) -> np.ndarray:
        """The tags' probabilities, (..., tags), with what those that open a span had given to outside."""
        opening = probabilities * self._opens.sum(1)
        return probabilities - opening + opening.sum(-1, keepdims=True) * self._is_outside

    def emissions(self, probabilities: np.ndarray) -> np.ndarray:
        """From the tags' probabilities, (B, T, tags), to scores of the CRF's own tags, (B, T, L)."""
        # As in conlleval, `I-PER` opens a span wherever the word before leads to none.
        follows = probabilities @ self._follows
        is_led = np.pad(probabilities[:, :-1] @ self._leads, ((0, 0), (1, 0), (0, 0)))
        opens = probabilities @ self._opens + follows * (1 - is_led)
        scores = np.empty((*probabilities.shape[:2], tag_count(len(self.labels))), np.float32)
        scores[..., 0] = probabilities @ self._is_outside
        for role, own in ((BEGIN, opens), (SINGLE, opens), (INSIDE, follows), (END, follows)):
            scores[..., 1 + role :: 4] = own
        return np.log(scores.clip(_TINY))


def tag_set(config: Any, join_bare: bool) -> TagSet:
    return TagSet([str(config.id2label[index]) for index in range(config.num_labels)], join_bare)


def inner_parts(words: Words, joiners: str) -> set[int]:
    """Our words that corpora take as a part of the word before, as in `BRCA1`, `O'Neil`, `U.S.` and `Inc. said`."""
    inner = set()
    for index in range(1, len(words.words)):
        before = words.words[index - 1]
        word = words.words[index]
        after = words.words[index + 1] if index + 1 < len(words.words) else ""
        if words.ends[index - 1] < words.starts[index] or not takes_space(before):
            continue
        if takes_space(word):
            if before[-1].isdigit() != word[0].isdigit():
                inner.add(index)
        elif word in joiners and takes_space(after) and words.ends[index] == words.starts[index + 1]:
            inner |= {index, index + 1}
        elif word == "." and before.istitle() and len(before) <= _LONGEST_ABBREVIATION:
            ends_sentence = not (after.islower() or after in tuple(".,;:("))
            if len(before) == 1 or not ends_sentence:
                inner.add(index)
    return inner


class HubTagger(TrainableLabeller):
    """With `is_new`, it gets an output layer for the task's labels, with one set of IOB2 tags for each level."""

    def __init__(
        self, name: str, task: TaggingTask, settings: DistillationSettings, device: torch.device, is_new: bool
    ) -> None:
        self._task = task
        self._temperature = settings.temperature
        self._device = device
        self._is_new = is_new
        self._joiners = _JOINERS if settings.split_hyphens else _JOINERS + "-"
        self._levels = task.levels if is_new else 1
        if is_new:
            tags = ["O", *(f"{role}-{label}" for label in task.state.labels for role in "BI")]
            self._tags = TagSet(tags, task.join_bare)
            outputs = self._levels * len(tags)
            self.model = hub_model(
                name, _AUTO_CLASS, num_labels=outputs, ignore_mismatched_sizes=True, dtype=torch.float32
            )
        else:
            self.model = hub_model(name, _AUTO_CLASS, is_trained=True, dtype=torch.float32)
            self._tags = tag_set(self.model.config, task.join_bare)
        self.model.to(device).eval()
        tokenizer = hub_tokenizer(name)
        batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self._aligner = Aligner(tokenizer.backend_tokenizer, window_of(tokenizer, self.model.config), batch_tokens)
        self.chunk_characters = 20 * batch_tokens

    def _logits(self, passages: Sequence[Passage]) -> tuple[Tensor, np.ndarray]:
        """Of all their words in order: the logits, (words, levels, tags), and a number for each one's first token."""
        texts = []
        shifted = []
        for passage in passages:
            words = passage.words
            # After a space, the first word gets the same tokens as anywhere else.
            texts.append(" " + passage.text[words.starts[0] : words.ends[-1]])
            shift = words.starts[0] - 1
            shifted.append(Words(words.words, [at - shift for at in words.starts], [at - shift for at in words.ends]))
        logits = []
        rows = []
        tokens = []
        seen = 0
        for batch in self._aligner.batches(texts, shifted):
            with teacher_precision(self._device):
                outputs = self.model(
                    input_ids=batch.ids.to(self._device), attention_mask=batch.mask.to(self._device, torch.long)
                )
            logits.append(outputs.logits.flatten(0, 1)[batch.first_token.to(self._device)])
            rows.append(batch.rows)
            tokens.append(seen + batch.first_token)
            seen += batch.ids.numel()
        order = torch.cat(rows).argsort()
        by_word = torch.cat(logits)[order.to(self._device)].float()
        return by_word.unflatten(1, (self._levels, -1)), torch.cat(tokens)[order].numpy()

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        tangled = self._is_new and self._task.state.tangled
        return pseudo_labels_of(inputs, Splitter(), self._scored, self._tags.labels, self._temperature, tangled)

    def _scored(self, passages: list[Passage]) -> Iterator[Scored]:
        if not passages:
            return
        with torch.inference_mode():
            logits, tokens = self._logits(passages)
        probabilities = logits.softmax(2).cpu().numpy()
        merged = []
        rows = []
        first = 0
        for passage in passages:
            words = passage.words
            kept = self._own_words(words, tokens[first : first + len(words.words)])
            ends = [words.ends[following - 1] for following in [*kept[1:], len(words.words)]]
            joined = Words([words.words[index] for index in kept], [words.starts[index] for index in kept], ends)
            merged.append(passage._replace(words=joined))
            row = probabilities[first + np.array(kept)]
            if not self._is_new:  # nor has it learned one for the stop of `3.`, and may well take that for a name
                stops = [index for index, word in enumerate(joined.words) if word == "."]
                row[stops] = self._tags.without_opening(row[stops])
            rows.append(row)
            first += len(words.words)

        transitions = np.where(allowed_transitions(len(self._tags.labels)), 0, -np.inf).astype(np.float32)
        for batch in by_length(list(map(len, rows)), _DECODED_WORDS):
            mask = length_mask([len(rows[number]) for number in batch])
            padded = np.zeros((*mask.shape, *probabilities.shape[1:]), np.float32)
            padded[mask] = np.concatenate([rows[number] for number in batch])
            levels = [(self._tags.emissions(padded[:, :, level]), transitions) for level in range(self._levels)]
            yield Scored([merged[number] for number in batch], levels)

    def _own_words(self, words: Words, tokens: np.ndarray) -> list[int]:
        """Those that the model has an opinion on. Each of the others is a part of the word before."""
        # A model that others trained has learned a tag only for the first token of each of their words.
        inner = set() if self._is_new else inner_parts(words, self._joiners)
        following = range(1, len(words.words))
        return [0, *(index for index in following if tokens[index] != tokens[index - 1] and index not in inner)]

    def examples(self, record: Record) -> Iterator[tuple[Record, int]]:
        text = record["text"]
        words = split_words(text, Splitter())
        numbers = {label: 1 + 2 * index for index, label in enumerate(self._tags.labels)}
        tags = np.zeros((len(words.words), self._levels), np.int64)
        for level, spans in enumerate(by_level(word_spans(record, words, Report()), self._levels, len(tags))):
            for first, stop, label in spans:
                tags[first, level] = numbers[label]
                tags[first + 1 : stop, level] = numbers[label] + 1
        for passage in passages_of([text], Splitter()):
            seen = passage.words
            start = seen.starts[0]
            first, stop = covering(words, start, seen.ends[-1])
            offsets = [[at - start for at in column] for column in (seen.starts, seen.ends)]
            example = {"text": text[start : seen.ends[-1]], "words": [seen.words, *offsets]}
            yield example | {"tags": tags[first:stop].tolist()}, stop - first

    def loss(self, examples: list[Record]) -> Tensor:
        logits, tokens = self._logits([Passage(0, one["text"], Words(*one["words"]), 0, 0) for one in examples])
        tags = torch.tensor([word for example in examples for word in example["tags"]], device=self._device)
        has_own_token = torch.from_numpy(np.diff(tokens, prepend=-1) != 0).to(self._device)
        return F.cross_entropy(logits[has_own_token].flatten(0, 1), tags[has_own_token].flatten())


class OwnTagger(ModelLabeller):
    task: TaggingTask

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        state = self.task.state
        splitter = self.predictor.tokenizer.splitter
        return pseudo_labels_of(inputs, splitter, self._scored, state.labels, self.temperature, state.tangled)

    def _scored(self, passages: list[Passage]) -> Iterator[Scored]:
        tokenizer = self.predictor.tokenizer
        matcher = self.task.matcher(tokenizer)
        tokenizer.learn_words(passage.words.words for passage in passages)
        for batch in by_length([len(passage.words.words) for passage in passages], PREDICTION_TOKENS):
            chosen = [passages[number] for number in batch]
            rows = [passage.words.words for passage in chosen]
            outputs = self.predictor.backend.encode_words(rows, self.task.term_features(rows, matcher))
            yield Scored(chosen, list(level_scores(outputs)))


class TermLabeller(Labeller):
    """Distant supervision: a text's spans are the matches of `--terms` and `--patterns`."""

    def __init__(self, data: DataOptions, known: Sequence[str]) -> None:
        table = None if data.terms is None else with_labels(read_term_table(data.terms, TERMS, data.encoding), known)
        self._matcher = table and matcher_of(table, (), FINE)
        self._patterns = Patterns(read_patterns(data.patterns or [], data.encoding), known)

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        texts = [record["text"] for record in inputs]
        found = listed_spans(texts, self._matcher, Splitter()) if self._matcher else [[] for _ in texts]
        return [{"spans": self._patterns.added_to(spans, text)} for spans, text in zip(found, texts, strict=True)]


class TaggerDistillation(Distillation[TaggingTask]):
    model_labeller = OwnTagger
    can_fine_tune = True

    @property
    def example(self) -> str | None:  # type: ignore[override]
        return "dslim/bert-base-NER" if self.task.join_bare else None

    def does_task(self, config: Any) -> bool:
        return has_architecture(config, "ForTokenClassification")

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        if self.task.levels > 1:
            log.warning(f"Your spans nest, and those of {name} don't. --teaching.fine-tune would teach it to.")
        return HubTagger(name, self.task, settings, device, is_new=False)

    def trainable_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> TrainableLabeller:
        return HubTagger(name, self.task, settings, device, is_new=True)

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        return [SpanPrompt(labels, self.task)]

    def term_labeller(self, data: DataOptions) -> Labeller:
        return TermLabeller(data, self.task.state.labels)

    def hub_labels(self, config: Any) -> list[str]:
        return tag_set(config, self.task.join_bare).labels

    def renamed(self, pseudo_label: PseudoLabel, names: Mapping[str, str | None]) -> PseudoLabel:
        spans = [span | {"label": name} for span in pseudo_label["spans"] if (name := names.get(span["label"]))]
        merged: dict[tuple[int, int, str], float] = defaultdict(float)
        for start, end, label, probability in pseudo_label.get("candidates", ()):
            if name := names[label]:
                merged[start, end, name] += probability
        return {"spans": spans, "candidates": [[*span, min(round(own, 3), 1)] for span, own in merged.items()]}

    def combined(self, given: Record, pseudo_labels: Sequence[PseudoLabel], labels: Sequence[set[str]]) -> PseudoLabel:
        """Each span's mean probability, over the teachers that know its label."""
        means: dict[tuple[int, int, str], float] = defaultdict(float)
        for pseudo_label in pseudo_labels:
            for start, end, label, probability in pseudo_label["candidates"]:
                means[start, end, label] += probability / sum(label in own for own in labels)
        if any(len(by_depth(span_set(pseudo_label))) > 1 for pseudo_label in pseudo_labels):
            kept = [span for span in means if means[span] > 0.5]
        else:
            kept = _likeliest_apart(means, len(given["text"]))
        return {
            "spans": [span_record(given["text"], *span) for span in in_order(kept)],
            "candidates": [
                [*span, round(means[span], 3)] for span in in_order(means) if means[span] >= LEAST_PROBABILITY
            ],
        }


def _likeliest_apart(probabilities: Mapping[tuple[int, int, str], float], length: int) -> list[tuple[int, int, str]]:
    likely = (span for span in probabilities if probabilities[span] >= _KEPT_BY_ENSEMBLE)
    return take_free(sorted(likely, key=lambda span: -probabilities[span]), bytearray(length))[0]
