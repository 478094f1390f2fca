"""A language model as the teacher, against stand-ins for its server."""

import json
import os
import socket
import subprocess
import sys
import threading

import pytest
from helpers import command, environment, fit_tiny, read, read_jsonl, sample, shared_bytes, write_jsonl

import toolkit
from benchmarks.stand_in import Response, asked_of, chat_server, completion, failure, replaying
from toolkit.distillation.prompt import BadReply
from toolkit.tasks._tagging.prompt import SpanPrompt
from toolkit.tasks.ner import NerTask

KEY = "sk-kept-secret-0123456789"
NOTHING = completion({"spans": []})


@pytest.fixture(autouse=True)
def own_cache_and_key(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def teach(tmp_path):
    def run(url, records, task="ner", out="m", teaching=None, **options):
        fields = toolkit.registry.task_class(task).inputs
        raw = write_jsonl(tmp_path / "raw.jsonl", [{name: own[name] for name in fields} for own in records])
        teaching = {"model": "big", "output": str(tmp_path / "taught.jsonl")} | (teaching or {})
        options = ({"labels": "PER,ORG,LOC"} if task == "ner" else {}) | {"text": raw} | options
        fit_tiny(task, tmp_path / out, teacher=url, teaching=teaching, trainer={"max_steps": 1}, **options)
        return read(task, tmp_path / "taught.jsonl")

    return run


def texts_of(requests):
    return [asked_of(request)["text"] for request in requests]


def test_bad_replies_are_counted_and_left_out_and_the_others_are_the_gold(teach, tmp_path, caplog):
    records = sample("ner", "train")[:120]
    with chat_server(replaying(records + sample("ner"), 0.25)) as (url, requests):
        taught = teach(url, records, test=sample("ner"))
    gold = {record["text"]: record["spans"] for record in records}
    assert [record["spans"] for record in taught] == [gold[record["text"]] for record in taught]

    facts = json.loads((tmp_path / "m/config.json").read_text("utf-8"))["run"]["heads"]["ner"]["teaching"]
    assert len(facts["left_out"]) == 5
    assert len(taught) + sum(facts["left_out"].values()) == len(records)
    assert 60 < facts["comparison"]["teacher"]["score"] < 100
    assert f"Sending {len(set(texts_of(requests)))} requests" in caplog.text
    assert "model-labelled" in (tmp_path / "m/README.md").read_text("utf-8")
    assert {request["key"] for request in requests} == {KEY}
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"127.0.0.1" not in shared_bytes(tmp_path / "m")


def test_examples_come_from_train_alone_and_descriptions_are_given(teach):
    train, val, test, raw = (sample("ner", "train")[first : first + 12] for first in (0, 12, 24, 36))
    with chat_server(replaying(sample("ner", "train"), 0)) as (url, requests):
        teach(url, raw, train=train, val=val, test=test, labels={"per": "a human being"})
    for request in requests:
        system, *examples, _ = request["messages"]
        shown = {json.loads(message["content"])["text"] for message in examples[::2]}
        assert len(shown) >= 3
        assert shown <= {record["text"] for record in train}
        assert "- PER: a human being" in system["content"]
        assert request["response_format"]["json_schema"]["schema"]["additionalProperties"] is False


def test_requests_run_side_by_side_up_to_their_limit_and_never_twice(teach):
    records = sample("ner", "train")[:30]
    together = threading.Barrier(4)
    replay = replaying(records, 0)

    def respond(request):
        if 1 < len(requests) <= 5 and not together.broken:
            together.wait(30)
        return replay(request)

    with chat_server(respond) as (url, requests):
        assert len(teach(url, records, teaching={"max_requests": 20, "parallel": 4})) == len(requests) == 20
        assert len(teach(url, records, out="second", seed=5)) == len(requests) == 30


def test_a_kill_loses_no_reply(teach, tmp_path):
    records = sample("ner", "train")[:30]
    raw = write_jsonl(tmp_path / "raw.jsonl", [{"text": record["text"]} for record in records])
    replay = replaying(records, 0)

    def respond(request):
        if len(requests) == 11:
            process.kill()
        return replay(request)

    with chat_server(respond) as (url, requests):
        flags = ["--teacher", url, "--teaching.model", "big", "--teaching.parallel", 1, "--out", tmp_path / "killed"]
        words = command("fit", "--task", "ner", "--text", raw, "--labels", "PER,ORG,LOC", *flags)
        with subprocess.Popen(words, env=environment(), stderr=subprocess.DEVNULL) as process:
            process.wait(120)
        assert len(teach(url, records)) == 30
    assert len(requests) == 31


@pytest.mark.parametrize("refused", [["json_schema"], ["json_schema", "json_object"], ["temperature"]])
def test_a_server_may_refuse_options(refused, teach):
    records = sample("ner", "train")[:12]
    replay = replaying(records, 0)

    def respond(request):
        used = [request.get("response_format", {}).get("type"), *request]
        unknown = next((own for own in refused if own in used), None)
        return failure(400, f"{unknown} isn't supported.") if unknown else replay(request)

    with chat_server(respond) as (url, requests):
        assert len(teach(url, records)) == len(requests) - len(refused) == 12


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (failure(401, f"Incorrect API key: {KEY[:8]}***{KEY[-4:]}"), "refuses the key in OPENAI_API_KEY"),
        (failure(404, f"The model big wasn't found for {KEY}."), "wasn't found.*--teaching.model"),
        (failure(429, "You have no credit.", "insufficient_quota"), "no credit"),
        (Response(200, {"page": "Welcome"}), "no chat completion"),
        (Response(307, {}, (("Location", "/v1/chat/completions"),)), "its own URL"),
    ],
)
def test_a_wrong_key_model_or_url_fails_at_the_first_request(response, cause, teach):
    with chat_server(lambda _: response) as (url, requests), pytest.raises(toolkit.UserError, match=cause) as raised:
        teach(url, sample("ner"))
    assert len(requests) == 1
    assert KEY[:8] not in str(raised.value)


def test_a_server_that_is_not_running(teach):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(toolkit.UserError, match="Check that the server is running"):
            teach(f"http://127.0.0.1:{unused.getsockname()[1]}/v1", sample("ner"))


def test_a_server_that_goes_down_stops_the_run_and_a_useless_model_too(teach):
    with chat_server(lambda _: NOTHING if len(requests) < 4 else failure(500, "Down.")) as (url, requests):
        with pytest.raises(toolkit.UserError, match="replies so far are kept"):
            teach(url, sample("ner"))
        assert len(requests) > 10
    with chat_server(lambda _: completion("Hello!")) as (url, _), pytest.raises(toolkit.UserError, match="Hello!"):
        teach(url, sample("ner", "train"), out="other")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teacher": f"http://me:{KEY}@localhost/v1"}, "OPENAI_API_KEY"),
        ({"teacher": f"http://localhost/v1?key={KEY}"}, "OPENAI_API_KEY"),
        ({"teaching": {}}, "--teaching.model"),
        ({"labels": None}, "Give --labels"),
        ({"teacher": None, "teaching": {}}, "Give its URL"),
        ({"teaching": {"model": "big", "output": "raw.txt"}}, "would be overwritten"),
    ],
)
def test_what_is_missing_is_said_before_any_request(options, cause, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with chat_server(lambda _: NOTHING) as (url, requests), pytest.raises(toolkit.UserError, match=cause) as raised:
        usual = {"text": file("raw.txt", "Ana left.\n"), "teacher": url, "teaching": {"model": "big"}, "labels": "PER"}
        toolkit.fit("ner", out="m", **usual | options)
    assert (requests, KEY in str(raised.value)) == ([], False)


ANSWERS = {
    "sentiment": lambda record: {"spans": record["spans"]},
    "classification": lambda record: {"label": record["label"].upper()},
    "translation": lambda record: {"translation": record["target"]},
    "summarization": lambda record: {"summary": record["target"]},
    "qa": lambda record: {"answer": record["answers"][0]["text"] if record["answers"] else ""},
}


@pytest.mark.parametrize("task", ANSWERS)
def test_every_task_is_taught(task, teach):
    records = sample(task, "train")[:14]
    schema = toolkit.registry.task_class(task)().schema
    labels = sorted({label for record in records for label in schema.labels(record)}) or None

    def of(given):
        return next(own for own in records if all(own[name] == given[name] for name in schema.inputs))

    with chat_server(lambda request: completion(ANSWERS[task](of(asked_of(request))))) as (url, _):
        taught = teach(url, records, task, labels=labels, teaching={"prompt": "Be brief."})
    assert len(taught) == len(records)
    assert [schema.gold(record) for record in taught] == [schema.gold(of(record)) for record in taught]


def test_questions_are_written_for_paragraphs(teach, file, tmp_path):
    text = file("notes.txt", "".join(f"Bo was born in 19{n}. Al died in 19{n}.\n\n" for n in range(10, 22)))

    def respond(request):
        return completion(
            {"questions": [{"question": "When did Al die?", "answer": asked_of(request)["context"][-5:-1]}]}
        )

    with chat_server(respond) as (url, _):
        teach(url, [], "qa", text=text)
    written = read_jsonl((tmp_path / "taught.jsonl").read_text("utf-8"))
    assert [record["answers"][0]["text"] for record in written] == [f"19{n}" for n in range(10, 22)]


def quoted(text, *spans):
    reply = json.dumps({"spans": [{"text": quote, "label": label} for quote, label in spans]})
    found = SpanPrompt({"PER": "", "LOC": ""}, NerTask()).read({"text": text}, reply)["spans"]
    return [(span["start"], span["text"], span["label"]) for span in found]


def test_quotes_become_offsets():
    assert quoted("Al, Alan and Al", ("Al", "per")) == [(0, "Al", "PER"), (13, "Al", "PER")]
    assert quoted("Paris Holm in Paris", ("Paris", "LOC"), ("Paris Holm", "PER")) == [
        (0, "Paris Holm", "PER"),
        (14, "Paris", "LOC"),
    ]
    assert quoted("Jordan saw Jordan", ("Jordan", "PER"), ("Jordan", "LOC"))[1] == (11, "Jordan", "LOC")
    assert quoted("😀 O’Neil  Jr left", ("o'neil jr", "PER")) == [(2, "O’Neil  Jr", "PER")]
    assert quoted("我在北京住", ("北京", "LOC")) == [(2, "北京", "LOC")]
    with pytest.raises(BadReply):
        quoted("Jordan left", ("Jordan", "PER"), ("Jordan", "LOC"))


@pytest.mark.skipif(not os.environ.get("TOOLKIT_REAL_SERVER"), reason="downloads a model; set TOOLKIT_REAL_SERVER=1")
def test_a_real_server_that_ignores_the_schema(teach, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--host", "127.0.0.1", "--port", str(port)]
    train, raw = (sample("classification", "train")[first : first + 12] for first in (0, 12))
    teaching = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "parallel": 2}
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if "running on" in line)
            threading.Thread(target=server.stderr.read, daemon=True).start()
            taught = teach(f"http://127.0.0.1:{port}/v1", raw, "classification", train=train, teaching=teaching)
        finally:
            server.kill()
    facts = json.loads((tmp_path / "m/config.json").read_text("utf-8"))["run"]["heads"]["classification"]["teaching"]
    assert len(taught) + sum(facts["left_out"].values()) == 12
    assert {record["label"] for record in taught} <= {record["label"] for record in train}
