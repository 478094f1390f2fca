"""The peer of the learning curves: a Transformer fine-tuned as usual, with a BIO tag on each word's first token."""

import random
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, get_linear_schedule_with_warmup

from toolkit.data.rows import Record
from toolkit.tasks.ner import NerTask
from toolkit.text.words import FINE, split_words

EPOCHS = 15
BATCH = 8
LEARNING_RATE = 5e-5
IGNORED = -100


class Tagger:
    def __init__(self, name: str, labels: list[str]) -> None:
        self.tags = ["O", *(f"{place}-{label}" for label in labels for place in "BI")]
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        model = AutoModelForTokenClassification.from_pretrained(name, num_labels=len(self.tags), dtype=torch.float32)
        self.model = model.to(self.device)

    def inputs(self, records: list[Record]) -> tuple[Any, list[list[tuple[int, int, int]]]]:
        """The batch, and for each word its first token, its start and its end."""
        split = [split_words(record["text"], FINE) for record in records]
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
        predictions = []
        for first in range(0, len(records), 64):
            chunk = records[first : first + 64]
            batch, words = self.inputs(chunk)
            best = self.model.eval()(**batch).logits.argmax(-1).tolist()
            for record, tags, own in zip(chunk, best, words, strict=True):
                spans = self.spans([(self.tags[tags[token]], start, end) for token, start, end in own])
                predictions.append({"text": record["text"], "spans": spans})
        return predictions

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
    held_out = records[: len(records) // 10]
    train = records[len(held_out) :]
    tagger = Tagger(name, sorted({span["label"] for record in records for span in record["spans"]}))
    steps = EPOCHS * len(range(0, len(train), BATCH))
    optimizer = torch.optim.AdamW(tagger.model.parameters(), LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    best_f1 = -1.0
    best_weights = {}
    for epoch in range(EPOCHS):
        random.Random(epoch).shuffle(train)
        for first in range(0, len(train), BATCH):
            tagger.loss(train[first : first + BATCH]).backward()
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
