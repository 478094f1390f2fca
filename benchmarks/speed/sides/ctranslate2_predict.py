"""A fourth argument is the beam. Random weights never end a sentence, so they are held to a usual length."""

import sys
from typing import Any

import ctranslate2
import tokenizers
from timing import Predict, time_prediction

RANDOM_LENGTH = 13


def load(folder: str) -> Predict:
    translator = ctranslate2.Translator(folder, compute_type="int8", intra_threads=1)
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    is_random = folder.endswith("tiny")
    prefix = "" if is_random else "translate English to German: "
    options = {"min_decoding_length": RANDOM_LENGTH, "max_decoding_length": RANDOM_LENGTH} if is_random else {}

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        sources = [tokenizer.encode(prefix + record["source"]).tokens for record in records]
        found = translator.translate_batch(sources, beam_size=int(sys.argv[4]), max_batch_size=32, **options)
        return [{"target": tokenizer.decode(list(map(tokenizer.token_to_id, own.hypotheses[0])))} for own in found]

    return predict


if __name__ == "__main__":
    time_prediction(load)
