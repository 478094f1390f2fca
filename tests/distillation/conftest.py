"""Tiny models with random weights, in the Hub's layout."""

import pytest
import torch
import transformers
from helpers import sample, word_piece_rows

WINDOW = 48
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


@pytest.fixture(scope="session")
def word_pieces():
    texts = [record["text"] for record in sample("ner", "train")]
    texts += [record[side] for record in sample("qa", "train") for side in ("question", "context")]
    rows = word_piece_rows(texts, 1500)
    return transformers.BertTokenizer(vocab=rows, do_lower_case=False, model_max_length=WINDOW)


@pytest.fixture(scope="session")
def hub(word_pieces, tmp_path_factory):
    """Saves a model with the tokenizer, and returns its folder."""

    def save(model):
        folder = tmp_path_factory.mktemp("hub") / "tiny-teacher"
        word_pieces.save_pretrained(folder)
        model.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def bert(hub, word_pieces):
    def make(kind, **options):
        torch.manual_seed(0)
        config = transformers.BertConfig(
            vocab_size=len(word_pieces), max_position_embeddings=WINDOW + 2, **SIZES, **options
        )
        return hub(getattr(transformers, kind)(config))

    return make
