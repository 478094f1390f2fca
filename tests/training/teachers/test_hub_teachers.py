import pytest
import torch
import transformers
from helpers import sample

from toolkit.config.groups import TeachingSettings
from toolkit.data.store import Store
from toolkit.tasks._tagging.teaching import TaggerTeaching
from toolkit.tasks.captioning.teaching import CaptioningTeaching
from toolkit.tasks.ner import NerTask
from toolkit.tasks.qa import QaTask
from toolkit.tasks.qa.teaching import QaTeaching
from toolkit.tasks.summarization.teaching import SummarizationTeaching
from toolkit.training.teachers.fine_tuning import fine_tune

CPU = torch.device("cpu")
SETTINGS = TeachingSettings(learning_rate=0.003, epochs=60)
EASY = {"initializer_range": 0.2, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
FILLER = "It was on the way to the end of the year. " * 6


def fine_tuned(teaching, name, records, folder):
    torch.manual_seed(0)
    teacher = teaching.trainable_teacher(name, SETTINGS, CPU)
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
    lessons = fine_tuned(TaggerTeaching(task), name, records, tmp_path).lessons([{"text": text}, {"text": " "}])
    assert [lesson["spans"] for lesson in lessons] == [spans, []]

    again = TaggerTeaching(task).trainable_teacher(name, SETTINGS, CPU)
    fine_tune(again, None, SETTINGS, 0, None, tmp_path)
    assert again.lessons([{"text": text}]) == lessons[:1]


def test_a_reader_learns_an_answer_in_a_later_window_and_that_there_is_none(bert, tmp_path):
    context = f"{FILLER}😀 Tea comes from south China."
    records = [
        {"context": context, "question": "Where is tea from?", "answers": [span(context, "south China")]},
        {"context": "It was late.", "question": "Who " * 100, "answers": []},
    ]
    lessons = fine_tuned(QaTeaching(QaTask()), bert("BertModel", **EASY), records, tmp_path).lessons(records)
    assert [lesson["answers"] for lesson in lessons] == [record["answers"] for record in records]


def test_a_writer_keeps_the_order_of_its_inputs_and_says_what_it_cut(hub, word_pieces):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "initializer_factor": 5.0}
    own = {"summarization": {"prefix": "in short: ", "max_length": 5}}
    config = transformers.T5Config(
        vocab_size=len(word_pieces), task_specific_params=own, decoder_start_token_id=0, **sizes
    )
    name = hub(transformers.T5ForConditionalGeneration(config))
    teacher = SummarizationTeaching(None).hub_teacher(name, TeachingSettings(), CPU)
    inputs = [{"source": "Tea"}, {"source": FILLER}, {"source": "Ana left Oslo"}]
    lessons = teacher.lessons(inputs)
    assert lessons == [teacher.lessons([one])[0] for one in inputs]
    assert len({lesson["target"] for lesson in lessons}) == 3
    assert [lesson.get("truncated", False) for lesson in lessons] == [False, True, False]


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
    teaching = CaptioningTeaching(None)
    assert teaching.does_task(config)
    lessons = teaching.hub_teacher(name, TeachingSettings(), CPU).lessons(sample("captioning")[:2])
    assert [bool(lesson["captions"][0]) for lesson in lessons] == [True, True]
