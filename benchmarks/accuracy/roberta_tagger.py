"""The peer of the learning curves: a Transformer fine-tuned as usual, with a BIO tag on each word's first token."""

import random
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, get_linear_schedule_with_warmup

from toolkit.io.rows import Record
from toolkit.tasks.ner import NerTask
from toolkit.text.words import Splitter, split_words

EPOCHS = 10
BATCH = 8
LEARNING_RATE = 5e-5
IGNORED = -100


def batches_by_length(records: list[Record], size: int, jitter: float = 0.0) -> list[list[Record]]:
    """Little padding halves the time on a CPU. `jitter` varies which records meet."""
    ordered = sorted(records, key=lambda record: len(record["text"]) * random.uniform(1, 1 + jitter))
    return [ordered[first : first + size] for first in range(0, len(ordered), size)]


class Tagger:
    def __init__(self, name: str, labels: list[str]) -> None:
        self.tags = ["O", *(f"{place}-{label}" for label in labels for place in "BI")]
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        model = AutoModelForTokenClassification.from_pretrained(name, num_labels=len(self.tags), dtype=torch.float32)
        self.model = model.to(self.device)

    def inputs(self, records: list[Record]) -> tuple[Any, list[list[tuple[int, int, int]]]]:
        """The batch, and for each word its first token, its start and its end."""
        split = [split_words(record["text"], Splitter()) for record in records]
        rows = [own.words for own in split]
        batch = self.tokenizer(rows, is_split_into_words=True, padding=True, return_tensors="pt")
        words = []
        for row, own in enumerate(split):
            tokens = [batch.word_to_tokens(row, word).start for word in range(len(own.words))]
            words.append(list(zip(tokens, own.starts, own.ends, strict=True)))
        return batch.to(self.device), words

    def loss(self, records: list[Record]) -> torch.Tensor:
        batch, words = self.inputs(records)
        labels = torch.full(batch["input_ids"].shape, IGNORED)
        for row, record in enumerate(records):
            for token, start, _ in words[row]:
                span = next((span for span in record["spans"] if span["start"] <= start < span["end"]), None)
                tag = f"{'B' if start == span['start'] else 'I'}-{span['label']}" if span else "O"
                labels[row, token] = self.tags.index(tag)
        return self.model.train()(**batch, labels=labels.to(self.device)).loss

    @torch.no_grad()
    def predict(self, records: list[Record]) -> list[Record]:
        predictions = {}
        for chunk in batches_by_length(records, 32):
            batch, words = self.inputs(chunk)
            best = self.model.eval()(**batch).logits.argmax(-1).tolist()
            for record, tags, own in zip(chunk, best, words, strict=True):
                spans = self.spans([(self.tags[tags[token]], start, end) for token, start, end in own])
                predictions[record["text"]] = {"text": record["text"], "spans": spans}
        return [predictions[record["text"]] for record in records]

    @staticmethod
    def spans(tagged: list[tuple[str, int, int]]) -> list[Record]:
        spans: list[Record] = []
        open_label = ""
        for tag, start, end in tagged:
            place, _, label = tag.partition("-")
            if place == "I" and label == open_label:
                spans[-1]["end"] = end
            elif label:
                spans.append({"start": start, "end": end, "label": label})
            open_label = label
        return spans


def fine_tuned(name: str, records: list[Record], seed: int) -> Callable[[list[Record]], list[Record]]:
    """Like `fit`, it holds a tenth of the records out, and keeps the epoch that scores best on them."""
    torch.manual_seed(seed)
    random.seed(seed)
    held_out = records[: len(records) // 10]
    train = records[len(held_out) :]
    tagger = Tagger(name, sorted({span["label"] for record in records for span in record["spans"]}))
    steps = EPOCHS * len(range(0, len(train), BATCH))
    tagger.model.get_input_embeddings().requires_grad_(False)  # a few labels reach few of its rows
    optimizer = torch.optim.AdamW(tagger.model.parameters(), LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    best_f1 = -1.0
    best_weights = {}
    for _ in range(EPOCHS):
        batches = batches_by_length(train, BATCH, jitter=0.3)
        random.shuffle(batches)
        for batch in batches:
            tagger.loss(batch).backward()
            torch.nn.utils.clip_grad_norm_(tagger.model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        f1 = NerTask().score(tagger.predict(held_out), held_out)["f1"]
        if f1 >= best_f1:
            best_f1 = f1
            best_weights = deepcopy(tagger.model.state_dict())
    tagger.model.load_state_dict(best_weights)
    return tagger.predict
