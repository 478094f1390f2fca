"""The classifiers that ours is compared with. Each is trained on records, and gives a score to each text and label."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

from toolkit.nn.hardware import has_bf16

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# fastText's defaults learn nothing from a few records, so it gets at least this many updates.
FASTTEXT_UPDATES = 200_000
# The setting of SetFit's paper. Its library's default is every pair, which takes 19 times as long on Banking77.
SETFIT_PAIRS = 20

Scorer = Callable[[list[str]], np.ndarray]


class Labelled(NamedTuple):
    """`marks` is (texts, labels), of 0 and 1."""

    texts: list[str]
    marks: np.ndarray
    is_english: bool

    @property
    def is_multi_label(self) -> bool:
        return bool((self.marks.sum(1) != 1).any())

    @property
    def targets(self) -> np.ndarray:
        return self.marks if self.is_multi_label else self.marks.argmax(1)

    @property
    def encoder(self) -> str:
        return ENGLISH_ENCODER if self.is_english else MULTILINGUAL_ENCODER


def _linear(features: Callable[[list[str]], Any], train: Labelled, strength: float) -> Scorer:
    tolerance = 1e-6 if len(train.texts) > 5000 else 1e-4  # or a rare label stops learning early
    model = LogisticRegression(C=strength, max_iter=300, tol=tolerance)
    model = OneVsRestClassifier(model) if train.is_multi_label else model
    model.fit(features(train.texts), train.targets)
    return lambda texts: model.predict_proba(features(texts))


def tf_idf(train: Labelled, seed: int) -> Scorer:
    """Words and their pairs, and runs of letters, which serve Chinese too."""
    least = 2 if len(train.texts) > 5000 else 1
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=least)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True, min_df=least)
    return _linear(make_union(words, letters).fit(train.texts).transform, train, 10)


def fast_text(train: Labelled, seed: int) -> Scorer:
    import fasttext

    from toolkit.text.words import split_words

    def line(text: str) -> str:
        return " ".join(split_words(text.lower()).words)

    order = np.random.default_rng(seed).permutation(len(train.texts))
    named = (" ".join(f"__label__{label}" for label in np.flatnonzero(train.marks[row])) for row in order)
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "train.txt")
        file.write_text(
            "".join(f"{own} {line(train.texts[row])}\n" for own, row in zip(named, order, strict=True)), "utf-8"
        )
        model = fasttext.train_supervised(
            str(file),
            epoch=max(FASTTEXT_UPDATES // len(order), 10),
            lr=0.2 if train.is_multi_label else 0.5,
            wordNgrams=2,
            bucket=200_000,
            loss="ova" if train.is_multi_label else "softmax",
            thread=12,  # with fewer than ten, it leaves a part of its table unset
            seed=seed,
            verbose=0,
        )

    def score(texts: list[str]) -> np.ndarray:
        scores = np.zeros((len(texts), train.marks.shape[1]))
        for row, labels, chances in zip(scores, *model.predict(list(map(line, texts)), k=-1), strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = chances
        return scores

    return score


@cache
def _sentence_encoder(name: str) -> Callable[[list[str]], np.ndarray]:
    """It remembers each text's vector, since every draw is scored on the same texts."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    model = model.bfloat16() if has_bf16("cpu") else model
    known: dict[str, np.ndarray] = {}

    def embed(texts: list[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, model.encode(new, batch_size=128, normalize_embeddings=True), strict=True))
        return np.stack([known[text] for text in texts])

    return embed


def frozen_minilm(train: Labelled, seed: int) -> Scorer:
    return _linear(_sentence_encoder(train.encoder), train, 100 if len(train.texts) < 5000 else 10)


def set_fit(train: Labelled, seed: int) -> Scorer:
    """In bfloat16 where `fit` is too."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    strategy = "one-vs-rest" if train.is_multi_label else None
    model = SetFitModel.from_pretrained(train.encoder, multi_target_strategy=strategy, device="cpu")
    data = Dataset.from_dict({"text": train.texts, "label": train.targets.tolist()})
    with TemporaryDirectory() as scratch:
        quietly = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
        arguments = TrainingArguments(output_dir=scratch, num_iterations=SETFIT_PAIRS, seed=seed, **quietly)
        trainer = Trainer(model=model, args=arguments, train_dataset=data)
        # Without its cache of casts, which would go on serving the weights of the first step.
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bf16("cpu"), cache_enabled=False):
            trainer.train()
    return lambda texts: np.asarray(model.predict_proba(texts, as_numpy=True))


PEERS: dict[str, Callable[[Labelled, int], Scorer]] = {
    "TF-IDF": tf_idf,
    "fastText": fast_text,
    "frozen MiniLM": frozen_minilm,
    "SetFit": set_fit,
}
