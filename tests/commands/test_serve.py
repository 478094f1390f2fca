"""The server as a process. An exported model keeps its start short."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
from helpers import ROOT, command, environment

import toolkit

MODEL = ROOT / "tests/fixtures/exports-1/sentiment-fp32"


@contextmanager
def serving(*flags, model=MODEL):
    words = command("serve", model, "--port", 0, *flags)
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment()) as server:
        try:
            yield server, int(server.stderr.readline().rpartition(b":")[2].strip(b"/\r\n"))
        finally:
            server.kill()


@contextmanager
def uploading(port, length):
    """A request whose body the server is waiting for, and its response."""
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nExpect: 100-continue"
    with socket.create_connection(("127.0.0.1", port), 60) as caller, caller.makefile("rb") as response:
        caller.sendall(f"POST /predict HTTP/1.1\r\nConnection: close\r\n{head}\r\n\r\n".encode())
        assert b"100 Continue" in response.readline()
        yield caller, response


def outputs_of(response):
    return json.loads(response.read().rpartition(b"\r\n")[2])["outputs"]


def test_sigterm_finishes_what_is_in_flight_and_cuts_a_stalled_upload():
    inputs = ["The soup was cold, but the staff were kind to us and to all of our friends."] * 1000
    body = json.dumps({"inputs": inputs}).encode()
    with serving() as (server, port), ExitStack() as stack:
        stalled, _ = stack.enter_context(uploading(port, 100))
        stalled.sendall(b'{"inputs"')
        caller, response = stack.enter_context(uploading(port, len(body)))
        server.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.wait(0.5)
        caller.sendall(body)
        assert outputs_of(response) == toolkit.load(MODEL).predict(inputs)
        children = psutil.Process(server.pid).children()
        assert children, "a request this long runs in a second process"
        assert server.wait(60) == 0
        assert server.stderr.read() == b""  # its end also shows that no child is left holding the pipe


def test_flags_name_files_and_hold_where_a_request_gives_no_option(file):
    terms = file("terms.csv", "term,label\nzqx,GRÖSSE\n".encode("cp1252"))

    def labels(port, text, **options):
        request = {"inputs": [text]} | options
        (output,) = httpx.post(f"http://127.0.0.1:{port}/predict", json=request, timeout=60, trust_env=False).json()[
            "outputs"
        ]
        return {span["label"] for span in output["spans"]}

    with serving("--terms", terms, "--encoding", "cp1252", "--min-score", 1) as (_, port):
        assert labels(port, "and zqx too") == {"GRÖSSE"}
        assert labels(port, "and zqx too", terms={"zqx": "OWN"}) == {"OWN"}
        assert labels(port, "and zqx too" + " " * 100_000) == {"GRÖSSE"}  # in the second process


def test_documents_are_named_by_their_place_in_the_folder_and_only_for_the_servers_own_names(file, tmp_path):
    file("notes/shops/bakery.txt", "The bakery is owned by Nora Quill.")

    def ask(port, host, route="predict"):
        request = {"json": {"inputs": ["Who owns the bakery?"]}, "headers": {"Host": host}}
        return httpx.post(f"http://127.0.0.1:{port}/{route}", **request, timeout=60, trust_env=False)

    reader = ROOT / "tests/fixtures/exports-1/qa-int8"
    with serving("--documents", tmp_path / "notes", "--allow-host", "proxy.test", model=reader) as (_, port):
        assert ask(port, "proxy.test").json()["outputs"][0]["answers"][0]["file"] == "shops/bakery.txt"
        assert ">From shops/bakery.txt<" in ask(port, "localhost", "explain").json()["html"]
        refused = ask(port, f"other.test:{port}")
        assert (refused.status_code, "--allow-host other.test" in refused.text) == (403, True)


def test_a_flag_that_no_head_takes_is_refused(cli, file):
    refused = cli("serve", MODEL, "--glossary", file("glossary.csv", "dog,Hund\ncat,Katze\n"))
    assert (refused.status, "--glossary doesn't apply to sentiment" in refused.err) == (2, True)
