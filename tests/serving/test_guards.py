from pathlib import PureWindowsPath

import pytest

from toolkit.errors import UserError
from toolkit.serving.guards import Guard, Refused, _distinct_endings, public_names

LOCAL = Guard()
PROXIED = Guard(allowed_hosts=["NLP.test", "https://second.test:8443/", "bücher.test"])
OPEN = Guard(on_loopback=False)
NAMED = Guard(allowed_hosts=["nlp.test"], on_loopback=False)


def admits(guard, host, origin):
    try:
        guard.check_site({b"host": host.encode()} | ({b"origin": origin.encode()} if origin else {}))
    except Refused:
        return False
    return True


@pytest.mark.parametrize(
    ("guard", "host", "origin", "admitted"),
    [
        (LOCAL, "127.0.0.1:8000", None, True),
        (LOCAL, "LocalHost.", None, True),
        (LOCAL, "localhost:9000", "http://localhost:9000", True),  # a tunnel has a port of its own
        (LOCAL, "[::1]:8000", "http://[::1]:8000", True),
        (LOCAL, "other.test:8000", None, False),
        (LOCAL, "other.test:8000", "http://other.test:8000", False),
        (LOCAL, "localhost.other.test", None, False),
        (LOCAL, "127.0.0.1.other.test", None, False),
        (LOCAL, "other.test@localhost", None, False),
        (LOCAL, "0.0.0.0:8000", None, False),
        (LOCAL, "", None, False),
        (LOCAL, "localhost:8000", "http://other.test:8000", False),
        (LOCAL, "localhost:8000", "http://localhost:3000", False),
        (LOCAL, "localhost:8000", "null", False),
        (PROXIED, "nlp.test", "https://nlp.test", True),
        (PROXIED, "127.0.0.1:8000", "https://second.test", True),  # the proxy has rewritten Host
        (PROXIED, "xn--bcher-kva.test", None, True),
        (PROXIED, "nlp.test", "https://other.test", False),
        (PROXIED, "sub.nlp.test", None, False),
        (OPEN, "any.test", "https://other.test", True),
        (NAMED, "192.0.2.7:8000", "http://192.0.2.7:8000", True),
        (NAMED, "any.test", None, False),
    ],
)
def test_hosts_and_origins(guard, host, origin, admitted):
    assert admits(guard, host, origin) == admitted


@pytest.mark.parametrize("name", ["*", "*.example.org", "a.test,b.test", ""])
def test_what_is_no_host_name_cant_be_allowed(name):
    with pytest.raises(UserError, match="--allow-host takes whole host names"):
        Guard(allowed_hosts=[name])


@pytest.mark.parametrize(
    ("served", "names"),
    [
        (["a/notes"], {"a/notes/x.txt": "x.txt", "a/notes/old/y.txt": "old/y.txt"}),
        (["."], {"a/notes/x.txt": "a/notes/x.txt"}),
        (["b/../a"], {"b/../a/notes/x.txt": "notes/x.txt"}),
        (["a/notes/x.txt"], {"a/notes/x.txt": "x.txt"}),
        (["a/notes/old", "b/notes/x.txt"], {"a/notes/old/y.txt": "old/y.txt", "b/notes/x.txt": "x.txt"}),
        (["a/notes", "b/notes"], {"a/notes/x.txt": "a/notes/x.txt", "b/notes/x.txt": "b/notes/x.txt"}),
    ],
)
def test_a_file_is_named_by_its_place_in_what_is_served(file, tmp_path, monkeypatch, served, names):
    for name in ("a/notes/x.txt", "a/notes/old/y.txt", "b/notes/x.txt"):
        file(name, "")
    monkeypatch.chdir(tmp_path)
    assert public_names(names, served) == names
    absolute = {str(tmp_path / path): name for path, name in names.items()}
    assert public_names(absolute, [str(tmp_path / path) for path in served]) == absolute


def test_like_folders_of_two_drives_get_two_names():
    endings = _distinct_endings([PureWindowsPath(r"C:\notes"), PureWindowsPath(r"D:\notes")])
    assert [ending.as_posix() for ending in endings.values()] == ["C/notes", "D/notes"]
