import pytest
import torch
import transformers
from helpers import sample

from toolkit.config.groups import DistillationSettings
from toolkit.data.store import Store
from toolkit.distillation.fine_tuning import fine_tune
from toolkit.tasks._tagging.distillation import TaggerDistillation
from toolkit.tasks.captioning.distillation import CaptioningDistillation
from toolkit.tasks.ner import NerTask
from toolkit.tasks.qa import QaTask
from toolkit.tasks.qa.distillation import QaDistillation
from toolkit.tasks.summarization.distillation import SummarizationDistillation

CPU = torch.device("cpu")
SETTINGS = DistillationSettings(learning_rate=0.003, epochs=60)
EASY = {"initializer_range": 0.2, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
FILLER = "It was on the way to the end of the year. " * 6


def fine_tuned(teaching, name, records, folder):
    torch.manual_seed(0)
    teacher = teaching.trainable_labeller(name, SETTINGS, CPU)
    fine_tune(teacher, Store(folder / "gold.arrow", ((record, 0) for record in records)), SETTINGS, 0, None, folder)
    return teacher


def span(text, part, **more):
    return {"start": text.index(part), "end": text.index(part) + len(part), **more, "text": part}


def test_a_tagger_learns_nested_spans_past_its_window_and_is_taken_up_again(bert, tmp_path):
    text = f"{FILLER}😀 [SEP] The Bank of England met Ana."
    spans = [
        span(text, "Bank of England", label="ORG"),
        span(text, "England", label="LOC"),
        span(text, "Ana", label="PER"),
    ]
    records = [{"text": text, "spans": spans}]
    task = NerTask()
    task.prepare(records)
    name = bert("BertForTokenClassification", id2label={0: "O", 1: "B-OTHER"}, **EASY)
    pseudo_labels = fine_tuned(TaggerDistillation(task), name, records, tmp_path).label([{"text": text}, {"text": " "}])
    assert [pseudo_label["spans"] for pseudo_label in pseudo_labels] == [spans, []]

    again = TaggerDistillation(task).trainable_labeller(name, SETTINGS, CPU)
    fine_tune(again, None, SETTINGS, 0, None, tmp_path)
    assert again.label([{"text": text}]) == pseudo_labels[:1]


def test_a_reader_learns_an_answer_in_a_later_window_and_that_there_is_none(bert, tmp_path):
    context = f"{FILLER}😀 Tea comes from south China."
    records = [
        {"context": context, "question": "Where is tea from?", "answers": [span(context, "south China")]},
        {"context": "It was late.", "question": "Who " * 100, "answers": []},
    ]
    pseudo_labels = fine_tuned(QaDistillation(QaTask()), bert("BertModel", **EASY), records, tmp_path).label(records)
    assert [pseudo_label["answers"] for pseudo_label in pseudo_labels] == [record["answers"] for record in records]


def test_a_writer_keeps_the_order_of_its_inputs_and_says_what_it_cut(hub, word_pieces):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "initializer_factor": 5.0}
    own = {"summarization": {"prefix": "in short: ", "max_length": 5}}
    config = transformers.T5Config(
        vocab_size=len(word_pieces), task_specific_params=own, decoder_start_token_id=0, **sizes
    )
    name = hub(transformers.T5ForConditionalGeneration(config))
    teacher = SummarizationDistillation(None).hub_labeller(name, DistillationSettings(), CPU)
    inputs = [{"source": "Tea"}, {"source": FILLER}, {"source": "Ana left Oslo"}]
    pseudo_labels = teacher.label(inputs)
    assert pseudo_labels == [teacher.label([one])[0] for one in inputs]
    assert len({pseudo_label["target"] for pseudo_label in pseudo_labels}) == 3
    assert [pseudo_label.get("truncated", False) for pseudo_label in pseudo_labels] == [False, True, False]


@pytest.mark.filterwarnings("ignore")
def test_a_captioner_writes_a_caption_for_each_image(hub, word_pieces):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    encoder = transformers.ViTConfig(image_size=16, patch_size=8, **sizes)
    decoder = transformers.BertConfig(vocab_size=len(word_pieces), **sizes)
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    model = transformers.VisionEncoderDecoderModel(config)
    model.generation_config.decoder_start_token_id = word_pieces.cls_token_id
    model.generation_config.suppress_tokens = word_pieces.all_special_ids
    name = hub(model)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(name)
    teaching = CaptioningDistillation(None)
    assert teaching.does_task(config)
    pseudo_labels = teaching.hub_labeller(name, DistillationSettings(), CPU).label(sample("captioning")[:2])
    assert [bool(pseudo_label["captions"][0]) for pseudo_label in pseudo_labels] == [True, True]
