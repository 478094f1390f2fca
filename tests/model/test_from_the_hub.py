"""`hf:USER/MODEL`, against a stand-in for the Hub on this machine."""

import json
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest
from helpers import environment, sample_file

import toolkit

COMMIT = "a" * 40
SCRIPT = """
import sys, toolkit
from toolkit.commands import main
assert toolkit.load("hf:ana/tagger").tasks.keys() == {"ner"}
assert main(["predict", "hf:ana/tagger", "Ana left Oslo", "--output", "out.jsonl"]) == 0
assert main(["test", "hf:ana/tagger", "--test", sys.argv[1], "--errors", "errors.jsonl"]) == 0
assert main(["compare", "hf:ana/tagger", "hf:ana/tagger@main", "--test", sys.argv[1]]) == 0
assert main(["predict", "hf:ana/absent", "Hi"]) == main(["predict", "hf:ana/bert", "Hi"]) == 2
"""


@pytest.fixture
def hub(tagger):
    """Its address, and the files that were downloaded."""
    ours = {file.name: file.read_bytes() for file in tagger.iterdir() if file.is_file()}
    repositories = {"ana/tagger": ours | {"notes.bin": b"x"}, "ana/bert": {"config.json": b"{}", "weights.bin": b"x"}}
    downloaded = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlparse(self.path).path
            name = "/".join(path.removeprefix("/api/models").split("/")[1:3])
            files = repositories.get(name)
            if files is None:
                return self.reply(b"", 404, **{"X-Error-Code": "RepoNotFound"})
            if "/tree/" in path:
                tree = [{"type": "file", "path": own, "size": len(files[own]), "oid": oid(files[own])} for own in files]
                return self.reply(json.dumps(tree).encode())
            if path.startswith("/api/"):
                listing = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": own} for own in files]}
                return self.reply(json.dumps(listing).encode())
            file = path.rpartition("/")[2]
            downloaded.append(file)
            return self.reply(files[file], ETag=oid(files[file]), **{"X-Repo-Commit": COMMIT})

        do_HEAD = do_GET

        def reply(self, content, status=200, **headers):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", downloaded
        server.shutdown()


def oid(content):
    return sha1(content).hexdigest()


def test_load_and_the_commands_take_a_model_on_the_hub(hub, tagger, tmp_path):
    address, downloaded = hub
    settings = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0", "NO_PROXY": "*"}
    words = [sys.executable, "-c", SCRIPT, sample_file("ner", "test")]
    done = subprocess.run(words, cwd=tmp_path, env=environment(**settings), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [json.loads((tmp_path / "out.jsonl").read_text("utf-8"))] == toolkit.load(tagger).predict("Ana left Oslo")
    assert "doesn't exist, or is private" in done.stderr
    assert "is not a model of this toolkit" in done.stderr
    assert not [file for file in downloaded if file.endswith(".bin")]


@pytest.mark.parametrize("name", ["../secret.tsv", "/etc/hostname"])
def test_a_config_cant_name_a_file_outside_its_folder(tagger, file, name):
    config = json.loads((tagger / "config.json").read_text("utf-8"))
    config["heads"]["ner"]["state_files"] = {"terms_tsv": name}
    file("secret.tsv", "Ana\tPER")
    with pytest.raises(toolkit.UserError, match="outside the folder"):
        toolkit.load(file("m/config.json", json.dumps(config)).parent)
