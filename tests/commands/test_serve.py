import asyncio
import json
import socket
import subprocess
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from helpers import command, environment, sample

import toolkit
from toolkit.serving.app import BODY_BYTES, create_app
from toolkit.serving.batcher import Batcher, Full


@pytest.fixture(scope="module")
def model(joint):
    return toolkit.load(joint)


@pytest.fixture(scope="module")
def client(model):
    with TestClient(create_app(model)) as client:
        yield client


def test_routes(client, model):
    inputs = ["Ana left Oslo", {"id": 1, "text": "Hi"}]
    assert client.post("/predict", json={"task": "ner", "inputs": inputs}).json() == {
        "outputs": model.predict(inputs, "ner")
    }
    assert client.get("/health").json()["status"] == "ok"
    assert "/predict" in client.get("/openapi.json").json()["paths"]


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
        ('{"task": "ner", "inputs": ["' + "a " * 1_500_000 + '"]}', 413, "tokens"),
        (" " * (BODY_BYTES + 1), 413, "bytes"),
        ("{", 422, "JSON"),
    ],
    ids=range(11),
)
def test_bad_requests(client, body, status, cause):
    response = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert any(word in response.json()["detail"] for word in cause.split("|"))


def test_the_token(model):
    client, body = TestClient(create_app(model, "secret")), {"task": "ner", "inputs": ["a"]}
    sent = [
        client.post("/predict", json=body, headers=headers)
        for headers in ({}, {"Authorization": "Bearer x"}, {"Authorization": "Bearer secret"})
    ]
    assert [response.status_code for response in sent] == [401, 401, 200]


def test_a_busy_server_answers_health_and_refuses_what_its_queue_cannot_hold(model, monkeypatch):
    busy, released = threading.Event(), threading.Event()

    def stream(records, name):
        busy.set()
        assert released.wait(30)
        yield from records

    monkeypatch.setattr(model, "stream", stream)
    body = {"task": "ner", "inputs": ["seven tokens of four bytes"]}
    with TestClient(create_app(model, queue_tokens=10)) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/predict", json=body)
        assert busy.wait(30)
        health, second = client.get("/health"), client.post("/predict", json=body)
        released.set()
        assert [first.result().status_code, health.status_code, second.status_code] == [200, 200, 503]
        assert client.post("/predict", json=body).status_code == 200


def test_sigterm_finishes_what_is_in_flight(tagger):
    body = json.dumps({"inputs": ["Ana left Oslo"] * 500}).encode()
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue"
    with subprocess.Popen(command("serve", tagger, "--port", 0), stderr=subprocess.PIPE, env=environment()) as server:
        port = int(server.stderr.readline().rpartition(b":")[2].strip(b"/\r\n"))
        with socket.create_connection(("127.0.0.1", port), 60) as caller, caller.makefile("rb") as answer:
            caller.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n\r\n".encode())
            begun = answer.readline()
            server.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(1)
            caller.sendall(body)
            assert b"100 Continue" in begun
            assert len(json.loads(answer.read().rpartition(b"\r\n")[2])["outputs"]) == 500
        assert server.wait(30) == 0


def test_waiting_requests_share_a_turn_and_a_bad_one_fails_alone():
    turns, released = [], threading.Event()

    class Echo:
        def stream(self, records, name):
            released.wait(10)
            turns.append(len(records))
            yield from ({"n": 1 / record["n"]} for record in records)

    async def scenario():
        batcher = Batcher(Echo(), capacity=3)
        calls = [asyncio.create_task(batcher.predict([{"n": n}], "echo", {}, 1)) for n in (1, 0, 4, 5)]
        await asyncio.sleep(0)
        released.set()
        return await asyncio.gather(*calls, return_exceptions=True)

    first, broken, third, refused = asyncio.run(scenario())
    assert (first, third, type(broken), type(refused)) == ([{"n": 1}], [{"n": 0.25}], ZeroDivisionError, Full)
    assert turns[0] == 3
