import asyncio
import io
import json
import re
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from helpers import sample, without_scores
from PIL import Image

import toolkit
from toolkit.data.retrieval import read_documents
from toolkit.decoding.predictor import Predictor
from toolkit.serving import app as routes
from toolkit.serving.answering import Answerer
from toolkit.serving.app import create_app
from toolkit.serving.guards import Guard
from toolkit.serving.jobs import Job, new_job
from toolkit.serving.lanes import MEDIUM, SHORT, Lane
from toolkit.serving.limits import BODY_BYTES, IMAGE_BYTES
from toolkit.serving.schema import Question
from toolkit.tasks._tagging.decoding import TaggerBackend
from toolkit.tasks._tagging.nesting import Found

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module", autouse=True)
def one_process():
    """A second process would import torch again. test_worker.py and test_serve.py have one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes, "Worker", lambda answer: answer)
        yield


@pytest.fixture(scope="module")
def model(joint):
    return toolkit.load(joint)


def client_of(model, *arguments, **options):
    return TestClient(create_app(model, *arguments, **options), base_url="http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client(model):
    with client_of(model) as client:
        yield client


def test_routes(client, model):
    inputs = ["Ana left Oslo", {"id": 1, "text": "Hi"}]
    assert client.post("/predict", json={"task": "ner", "inputs": inputs}).json() == {
        "outputs": model.predict(inputs, "ner")
    }
    assert client.get("/health").json()["status"] == "ok"
    specification = client.get("/openapi.json").json()
    assert "Question" in json.dumps(specification["paths"]["/predict"]["post"]["requestBody"])
    assert {"inputs", "terms"} <= set(specification["components"]["schemas"]["Question"]["properties"])


def test_an_image_is_uploaded_and_never_named(client, model):
    path = sample("captioning")[0]["image"]
    sent = client.post(
        "/predict", json={"task": "captioning", "inputs": [{"image": b64encode(Path(path).read_bytes()).decode()}]}
    )
    assert sent.json()["outputs"][0]["captions"] == model.predict([path], "captioning")[0]["captions"]
    assert client.post("/predict", json={"task": "captioning", "inputs": [path]}).status_code == 422


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"inputs": ["a"]}', 422, "task"),
        ('{"task": "ner", "inputs": [3]}', 422, "inputs"),
        ('{"task": "ner", "inputs": ["a", "\\ud83d"]}', 422, "unicode|surrogate"),
        ('{"task": "ner", "inputs": [{"text": "a", "id": NaN}]}', 422, "Input 1"),
        ('{"task": "qa", "inputs": ["Who?"]}', 422, "context"),
        ('{"task": "qa", "inputs": [], "beam": 2}', 422, "--beam doesn't apply to qa, which takes --n-best"),
        ('{"task": "translation", "inputs": ["a"], "beam": 999}', 422, "beam"),
        ('{"task": "ner", "inputs": [' + '"a",' * 1000 + '"a"]}', 422, "1000"),
        ('{"task": "ner", "inputs": ["' + "a " * 1_500_000 + '"]}', 413, "2 MB, which is about 333,000 words"),
        ('{"task": "ner", "inputs": [{"tokens": ["' + "é" * 1_100_000 + '"]}]}', 413, "It has 2.2 MB"),
        ('{"task": "translation", "beam": 16, "inputs": ["' + "a " * 150_000 + '"]}', 413, "0.25 MB at a beam of 16"),
        ('{"task": "captioning", "inputs": [' + '"",' * 250 + '""]}', 413, "251 images"),
        (" " * (BODY_BYTES + 1), 413, "16 megabytes"),
        ("{", 422, "JSON"),
        ("[" * 100_000, 422, "nested"),
        ('["a"]', 422, "object"),
        (b'{"inputs": ["\xe9"]}', 422, "UTF-8"),
        ('{"task": "ner", "inputs": [], "min_score": 2}', 422, "min_score"),
        ('{"task": "ner", "inputs": [], "terms": "terms.csv"}', 422, "terms: must be the data itself"),
        ('{"task": "translation", "inputs": [], "glossary": "terms.csv"}', 422, "glossary: must be the data itself"),
        ('{"task": "qa", "inputs": [], "documents": "notes"}', 422, "documents: must be the data itself"),
        ('{"task": "qa", "inputs": [], "documents": [{"file": "a.txt"}]}', 422, "documents[0].text: Field required"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_requests(client, body, status, cause):
    response = client.post("/predict", content=body, headers=JSON)
    assert response.status_code == status
    assert any(word in response.json()["detail"] for word in cause.split("|"))


def test_a_body_of_another_type_or_of_no_stated_length_is_checked_too(client):
    as_text = client.post("/predict", content='{"task": "ner", "inputs": []}', headers={"Content-Type": "text/plain"})
    assert (as_text.status_code, "Content-Type" in as_text.json()["detail"]) == (422, True)
    assert client.post("/predict", content=iter([b" " * BODY_BYTES, b" "]), headers=JSON).status_code == 413


@pytest.mark.parametrize(("extra", "status"), [(0, 200), (1, 422)])
def test_the_stated_limit_on_an_image_is_the_true_one(client, extra, status):
    Image.new("RGB", (8, 8)).save(content := io.BytesIO(), "jpeg")
    image = "data:image/jpeg;base64," + b64encode(content.getvalue().ljust(IMAGE_BYTES + extra, b"\0")).decode()
    response = client.post("/predict", json={"task": "captioning", "inputs": [{"image": image}]})
    assert response.status_code == status
    assert ("limit of 12 MB" in response.text) == bool(extra)


def test_an_ordinary_long_dialogue_is_drawn(client):
    dialogue = "Anna: Are we still meeting at the station tomorrow morning?\n" * 500
    assert client.post("/explain", json={"task": "summarization", "inputs": [dialogue], "beam": 5}).status_code == 200


@pytest.mark.parametrize(
    ("task", "question", "lane"),
    [
        ("ner", {"inputs": ["Ana left Oslo on Monday, and she has not been seen there since."]}, "short"),
        ("translation", {"inputs": ["A man in a blue shirt stands on a ladder."], "beam": 5}, "short"),
        ("ner", {"inputs": ["word " * 2000]}, "medium"),
        ("ner", {"inputs": ["word " * 100_000]}, "long"),
        ("ner", {"inputs": [{"tokens": ["word"] * 100_000}]}, "long"),
        ("ner", {"inputs": [{"text": "Hi", "notes": "a" * 5_000_000}]}, "long"),
        ("ner", {"inputs": ["Hi"], "terms": [f"term {n}" for n in range(10_000)]}, "long"),
        ("qa", {"inputs": [{"question": "Who?", "context": "word " * 100_000}]}, "long"),
        ("translation", {"inputs": ["a"] * 100, "beam": 16, "min_length": 100}, "long"),
        ("captioning", {"inputs": [""] * 20}, "long"),
    ],
)
def test_whatever_makes_a_request_costly_keeps_it_from_the_short_ones(model, task, question, lane):
    cost = new_job(Question(**question), len(json.dumps(question)), task, model.tasks[task], {}, False).cost
    assert lane == ("short" if cost <= SHORT else "medium" if cost <= MEDIUM else "long")


@pytest.mark.parametrize(
    ("task", "inputs", "options"),
    [
        ("ner", ["Ana left Oslo for Rome"], {"min_score": 1}),
        ("ner", ["we like zqx a lot"], {"terms": {"zqx": "DRUG"}}),
        ("ner", ["we like zqx a lot"], {"terms": [["zqx", "DRUG"]]}),
        ("translation", ["The dog runs."], {"glossary": {"dog": "Wauwau"}}),
        ("translation", ["The zqx runs."], {"glossary": [{"source": "zqx", "target": None}]}),
    ],
)
def test_an_option_of_a_request_does_what_it_does_in_python(client, model, task, inputs, options):
    outputs = client.post("/predict", json={"task": task, "inputs": inputs} | options).json()["outputs"]
    assert outputs == model.predict(inputs, task, **options) != model.predict(inputs, task)


def test_a_request_can_give_every_option_of_every_head(model):
    assert {option for name in model.tasks for option in model.options(name)} <= set(Question.model_fields)


def test_documents_are_texts_and_never_files(client, file):
    path = str(file("owner.txt", "The bakery is owned by Zebedee."))
    text = "The bakery is owned by Nora Quill."

    def asked(documents, route="/predict"):
        return client.post(route, json={"task": "qa", "inputs": ["Who owns the bakery?"], "documents": documents})

    for documents, name in [([path, text], "2"), ({path: text}, path), ([{"file": path, "text": text}], path)]:
        (answer,) = asked(documents).json()["outputs"][0]["answers"]
        assert (answer["file"], answer["text"]) == (name, text[answer["start"] : answer["end"]])
    assert "Zebedee" not in asked([path]).text

    far = {"notes": "Nothing happens here at all. " * 5 + "\n\n" + text}
    drawing = asked(far, "/explain").json()
    underlined = re.findall(r'class="heat answer"[^>]*>([^<]*)', drawing["html"])
    assert "".join(underlined) == drawing["texts"][0].replace(" ", "") != ""
    assert "From notes" in drawing["html"]


def test_the_servers_documents_answer_questions_that_have_no_context(model):
    documents = read_documents({"bakery.txt": "The bakery is owned by Nora Quill."})
    client = client_of(model, defaults={"qa": {"documents": documents}})
    own = {"question": "Who owns the bakery?", "context": "Ivo Brandt owns the bakery."}
    alone, with_context = (
        client.post("/predict", json={"task": "qa", "inputs": [item]}).json()["outputs"]
        for item in (own["question"], own)
    )
    assert alone[0]["answers"][0]["file"] == "bakery.txt"
    assert with_context == model.predict([own], "qa")
    assert '"name": "qa", "fields": ["question"]' in unescape(client.get("/").text)


def answered_at_once(model, name, questions):
    """The outputs of requests that wait in one lane, and how many each turn took."""
    turns = []

    def answer(jobs):
        turns.append(len(jobs))
        return Answerer(model, {name: {}})(jobs)

    async def scenario():
        lane = Lane(answer, MEDIUM, 1)
        jobs = [new_job(Question(**question), 0, name, model.tasks[name], {}, False) for question in questions]
        return await asyncio.gather(*map(lane.submit, jobs))

    return [json.loads(body)["outputs"] for _, body in asyncio.run(scenario())], turns


@pytest.mark.parametrize("keys", [{"doc_id": 1}, {"file": "a.txt", "offset": 0}])
def test_two_requests_are_never_read_as_one_document(model, monkeypatch, keys):
    guesses = {"Ana Jordan": Found(0, 10, 0, 0, 0.99), "JORDAN": Found(0, 6, 1, 0, 0.55)}
    runner = TaggerBackend(None, model.tokenizer)
    runner.tag_texts = lambda texts: [[guesses[text]] for text in texts]
    monkeypatch.setattr(model, "predictor", lambda *_: Predictor(runner))
    records = [{"text": text} | keys for text in guesses]
    apart = [model.predict([record], "ner", document_memory=2.5) for record in records]
    as_one_document = model.predict(records, "ner", document_memory=2.5)
    assert as_one_document[1]["spans"][0]["label"] != apart[1][0]["spans"][0]["label"]
    outputs, _ = answered_at_once(model, "ner", [{"inputs": [record], "document_memory": 2.5} for record in records])
    assert outputs == apart


def test_a_request_never_gets_the_order_of_anothers_table(model):
    text = "The bakery is owned by Nora Quill."
    tables = [{"a": text, "b": text}, {"b": text, "a": text}]
    questions = [{"inputs": ["Who owns the bakery?"], "documents": table, "passages": 1} for table in tables]
    outputs, _ = answered_at_once(model, "qa", questions)
    assert [own[0]["answers"][0]["file"] for own in outputs] == ["a", "b"]


@pytest.mark.parametrize("name", ["ner", "sentiment", "qa", "translation", "summarization"])
def test_requests_that_share_a_prediction_get_what_they_would_alone(model, name):
    fields = model.tasks[name].inputs
    records = [{"id": 1} | {field: record[field] for field in fields} for record in sample(name)[:3]]
    outputs, turns = answered_at_once(model, name, [{"inputs": [record]} for record in records])
    assert turns == [3]
    assert without_scores(outputs) == without_scores([model.predict([record], name) for record in records])


@pytest.mark.parametrize("route", ["POST /predict", "POST /explain", "GET /", "GET /health", "GET /openapi.json"])
def test_every_route_refuses_another_host_and_another_origin(client, route):
    def status(**headers):
        return client.request(*route.split(), json={"task": "ner", "inputs": ["a"]}, headers=headers).status_code

    assert status(origin="http://127.0.0.1:8000") == 200
    assert status(host="other.test:8000") == status(origin="http://other.test:8000") == 403


def test_the_token(model):
    client = client_of(model, Guard("sécret"))
    body = {"task": "ner", "inputs": ["a"]}
    missing = client.post("/predict", json=body)
    wrong = client.post("/explain", json=body, headers={"Authorization": "Bearer x"})
    right = client.post("/predict", json=body, headers={"Authorization": "Bearer sécret".encode()})
    assert [response.status_code for response in (missing, wrong, right)] == [401, 401, 200]
    assert "needs its token" in missing.json()["detail"]
    assert "wrong" in wrong.json()["detail"]


@pytest.fixture
def held(model, monkeypatch):
    """The model notes each text, and holds one that begins with "wait" until it is released."""

    held = SimpleNamespace(busy=threading.Event(), released=threading.Event(), texts=[])

    def stream(records, name, **_):
        for record in records:
            held.texts.append(record["text"])
            if record["text"].startswith("wait"):
                held.busy.set()
                assert held.released.wait(60)
            yield record

    monkeypatch.setattr(model, "stream", stream)
    yield held
    held.released.set()


def test_with_a_long_request_in_flight_short_ones_are_answered_and_another_long_one_is_refused(model, held):
    long = {"task": "ner", "inputs": ["wait " * 100_000]}
    with client_of(model, capacity=600_000) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/predict", json=long)
        assert held.busy.wait(60)
        health = client.get("/health")
        short = client.post("/predict", json={"task": "ner", "inputs": ["Ana left Oslo"]})
        second = client.post("/predict", json=long)
        assert not first.done()
        held.released.set()
        assert [response.status_code for response in (first.result(), health, short, second)] == [200, 200, 200, 503]
        assert second.headers["Retry-After"] == "1"
        assert client.post("/predict", json=long).status_code == 200


def test_a_request_whose_client_has_gone_is_not_computed(model, held):
    app = create_app(model)

    async def post(text, leaves=False):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": json.dumps({"task": "ner", "inputs": [text]}).encode()})
        if leaves:
            messages.put_nowait({"type": "http.disconnect"})
        scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}
        await app(scope | {"headers": [(b"content-type", b"application/json")]}, messages.get, asyncio.Queue().put)

    async def scenario():
        first = asyncio.create_task(post("wait"))
        assert await asyncio.to_thread(held.busy.wait, 60)
        await post("gone", leaves=True)
        held.released.set()
        await asyncio.gather(first, post("next"))

    asyncio.run(scenario())
    assert held.texts == ["wait", "next"]


def test_jobs_are_predicted_together_and_a_bad_one_fails_alone(model, monkeypatch):
    calls = []

    def stream(records, name, **_):
        calls.append([record["text"] for record in records])
        return iter([{"share": 1 / int(text)} for text in calls[-1]])

    def answer(*texts):
        replies = Answerer(model, {"ner": {}})([Job("ner", [text], {}, False, 1) for text in texts])
        return [json.loads(body)["outputs"][0]["share"] if status == 200 else status for status, body in replies]

    monkeypatch.setattr(model, "stream", stream)
    assert answer("1", {"text": ["not text"]}, "4") == [1, 422, 0.25]
    assert calls == [["1", "4"]]
    assert answer("1", "0", "4") == [1, 500, 0.25]
