"""Families of Hub models that differ from BERT. Each is tiny, has random weights, and is laid out as on the Hub."""

import json
import string
import sys

import pytest
import sentencepiece
import torch
import transformers
from helpers import sample
from tokenizers import pre_tokenizers

from toolkit.config.groups import DistillationSettings
from toolkit.distillation.hub_models import hub_config, hub_model, hub_tokenizer
from toolkit.errors import UserError
from toolkit.tasks._generation.distillation import HubWriter
from toolkit.tasks._tagging.distillation import HubTagger
from toolkit.tasks._tagging.pseudo_labels import passages_of
from toolkit.tasks.ner import NerTask
from toolkit.tasks.qa.distillation import HubReader
from toolkit.text.words import Splitter

CPU = torch.device("cpu")
PIECES = 300
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WRITER_SIZES = {"d_model": 16, "init_std": 0.5} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
}
CONFIGS = {
    "deberta-v2": SIZES | {"type_vocab_size": 0},
    "longformer": SIZES | {"attention_window": [4, 8], "type_vocab_size": 1},
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 16},
}
QUESTION = {"question": "Who left?", "context": "Ana left Oslo and went to the old town."}


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("toolkit.distillation.hub_models.has_bf16", lambda _: False)


def write_sentencepiece(path, **special):
    texts = [record["text"] for record in sample("ner", "test")] + list(QUESTION.values())
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=file, vocab_size=PIECES, num_threads=1, minloglevel=2, **special
        )
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return processor.id_to_piece(list(range(PIECES)))


def write_vocabulary(path, pieces):
    path.write_text(json.dumps({piece: row for row, piece in enumerate(pieces)}))


def encoder(family, auto_class, folder):
    """It has only the tokenizer's files that such a model comes with, and no tokenizer.json."""
    if family == "deberta-v2":
        ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
        names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
        write_sentencepiece(folder / "spm.model", **ids, **names)
    elif family == "xlnet":
        write_sentencepiece(folder / "spiece.model", control_symbols="<cls>,<sep>,<pad>,<mask>,<eod>")
    else:
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        write_vocabulary(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *alphabet, "<mask>"])
        (folder / "merges.txt").write_text("#version: 0.2\n")
    options = {"vocab_size": PIECES + 10, "initializer_range": 0.5, **CONFIGS[family]}
    model = getattr(transformers, auto_class).from_config(transformers.AutoConfig.for_model(family, **options))
    model.save_pretrained(folder)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("family", CONFIGS)
@torch.inference_mode()
def test_a_tagger_gives_each_word_the_librarys_own_logits(family, tmp_path):
    model, tokenizer = encoder(family, "AutoModelForTokenClassification", tmp_path)
    texts = [QUESTION["context"], "Ana left"]
    passages = list(passages_of(texts, Splitter()))
    expected = []
    for text, passage in zip(texts, passages, strict=True):
        given = tokenizer(" " + text, return_tensors="pt")
        logits = model(input_ids=given.input_ids).logits[0]
        expected += [logits[given.char_to_token(1 + start)] for start in passage.words.starts]
    logits, _ = HubTagger(str(tmp_path), NerTask(), DistillationSettings(), CPU, is_new=False)._logits(passages)
    torch.testing.assert_close(logits[:, 0], torch.stack(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", CONFIGS)
@torch.inference_mode()
def test_a_reader_gives_no_answer_and_the_context_the_librarys_own_logits(family, tmp_path):
    model, tokenizer = encoder(family, "AutoModelForQuestionAnswering", tmp_path)
    order = ["question", "context"] if tokenizer.padding_side == "right" else ["context", "question"]
    given = tokenizer(*map(QUESTION.get, order), return_tensors="pt", return_token_type_ids=family == "xlnet")
    context = [at for at, side in enumerate(given.sequence_ids()) if side == order.index("context")]
    no_answer = given.input_ids[0].tolist().index(tokenizer.cls_token_id)
    expected = model(**given).start_logits[0, [no_answer, *context]]

    reader = HubReader(str(tmp_path), DistillationSettings(), CPU)
    longer = QUESTION | {"context": QUESTION["context"] * 3}
    logits = reader._logits([*reader._windows(QUESTION), *reader._windows(longer)])
    torch.testing.assert_close(logits[0, 0, : len(expected)], expected, atol=1e-4, rtol=0)


def test_a_reader_whose_last_layer_would_be_random_must_be_fine_tuned(tmp_path):
    model, _ = encoder("xlnet", "AutoModel", tmp_path)
    transformers.XLNetForQuestionAnswering(model.config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"lacks weights .* qa_outputs.* --teaching\.fine-tune"):
        HubReader(str(tmp_path), DistillationSettings(), CPU)
    assert HubReader(str(tmp_path), DistillationSettings(fine_tune=True), CPU).label([QUESTION])


@pytest.mark.parametrize("family", CONFIGS)
@torch.inference_mode()
def test_the_first_layers_can_be_loaded_alone(family, tmp_path):
    model, tokenizer = encoder(family, "AutoModel", tmp_path)
    config = hub_config(str(tmp_path))
    config.num_hidden_layers = 1
    ids = tokenizer("Ana left Oslo", return_tensors="pt").input_ids
    first = hub_model(str(tmp_path), "AutoModel", config=config)(ids).last_hidden_state
    torch.testing.assert_close(first, model(ids, output_hidden_states=True).hidden_states[1])


def test_xlnet_runs_where_teachers_are_loaded_in_bfloat16(tmp_path):
    _, tokenizer = encoder("xlnet", "AutoModel", tmp_path)
    ids = tokenizer("Ana left Oslo", return_tensors="pt").input_ids
    assert hub_model(str(tmp_path), "AutoModel", dtype=torch.bfloat16)(ids).last_hidden_state.isfinite().all()


def test_a_tokenizer_that_lacks_its_package_names_the_extra(tmp_path, monkeypatch):
    fsmt(tmp_path).save_pretrained(tmp_path)
    monkeypatch.setitem(sys.modules, "sacremoses", None)
    with pytest.raises(UserError, match=r"may need sacremoses.*\[teachers\]"):
        hub_tokenizer(str(tmp_path), needs_offsets=False)


def marian(folder):
    pieces = write_sentencepiece(folder / "source.spm", eos_id=0, unk_id=1, bos_id=-1)
    (folder / "target.spm").write_bytes((folder / "source.spm").read_bytes())
    write_vocabulary(folder / "vocab.json", [*pieces, "<pad>"])
    (folder / "tokenizer_config.json").write_text('{"source_lang": "en", "target_lang": "de"}')
    ids = {"pad_token_id": PIECES, "decoder_start_token_id": PIECES}
    return transformers.MarianConfig(vocab_size=PIECES + 1, **ids, **WRITER_SIZES)


def fsmt(folder):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(one + end for one in string.ascii_letters for end in ("", "</w>"))]
    write_vocabulary(folder / "vocab-src.json", pieces)
    write_vocabulary(folder / "vocab-tgt.json", pieces)
    (folder / "merges.txt").write_text("")
    (folder / "tokenizer_config.json").write_text('{"langs": ["en", "de"]}')
    sizes = {"src_vocab_size": len(pieces), "tgt_vocab_size": len(pieces)}
    return transformers.FSMTConfig(langs=["en", "de"], **sizes, **WRITER_SIZES)


@pytest.mark.parametrize("written", [marian, fsmt])
def test_a_translator_of_one_pair_writes_what_the_library_does(written, tmp_path):
    model = transformers.AutoModelForSeq2SeqLM.from_config(written(tmp_path)).eval()
    model.save_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    sources = ["Ana left Oslo and went home", "the town"]
    outputs = [model.generate(**tokenizer(one, return_tensors="pt"), max_length=6, num_beams=1)[0] for one in sources]
    expected = [tokenizer.decode(ids, skip_special_tokens=True).strip() for ids in outputs]
    teacher = HubWriter(str(tmp_path), {"max_length": 6}, 2, DistillationSettings(beam=1), CPU)
    assert [pseudo_label["target"] for pseudo_label in teacher.label([{"source": one} for one in sources])] == expected
    assert all(expected)


def test_a_translator_of_many_languages_is_refused(tmp_path):
    write_vocabulary(tmp_path / "vocab.json", [*write_sentencepiece(tmp_path / "sentencepiece.bpe.model"), "<pad>"])
    config = transformers.M2M100Config(vocab_size=PIECES + 1, **WRITER_SIZES)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="must be told its languages"):
        HubWriter(str(tmp_path), {}, 2, DistillationSettings(), CPU)
