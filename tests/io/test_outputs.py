import os
import signal
import stat
import subprocess
import time
from functools import partial

import pytest
from helpers import command, environment

from toolkit.commands.options import write_lines
from toolkit.errors import UserError
from toolkit.io.writing import refuse_overwriting

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")


@posix
@pytest.mark.parametrize("output", ["in/a.txt", "./in/../in/a.txt", "new/../in/a.txt", "soft", "hard", "via/a.txt"])
@pytest.mark.parametrize("given", ["in/a.txt", "in", "via", "soft"])
def test_an_input_is_refused_as_the_output_under_any_name(file, tmp_path, monkeypatch, output, given):
    monkeypatch.chdir(tmp_path)
    path = file("in/a.txt", "mine")
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    (tmp_path / "via").symlink_to(path.parent)
    with pytest.raises(UserError, match="would be overwritten"):
        refuse_overwriting(output, ["absent", given])
    refuse_overwriting(file("copy.txt", "mine"), [given])
    refuse_overwriting("in/new.txt", [given])


@posix
def test_an_output_keeps_its_link_and_permissions(file, tmp_path):
    target = file("elsewhere/a.jsonl", "old")
    target.chmod(0o640)
    link = tmp_path / "link"
    link.symlink_to(target)
    write_lines(["new"], str(link))
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "new\n", 0o640)


def test_a_failed_run_leaves_the_earlier_output_and_nothing_else(file, tmp_path):
    def lines():
        yield "new"
        raise UserError("bad")

    with pytest.raises(UserError):
        write_lines(lines(), str(file("a.jsonl", "old")))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_half_written_file(tmp_path, name):
    os.mkfifo(tmp_path / "in.jsonl")  # nothing ever comes through it, so the command waits with its output open
    words = command("convert", "--task", "ner", tmp_path / "in.jsonl", "--output", tmp_path / "out/a.jsonl")
    not_ignored = partial(signal.signal, signal.Signals[name], signal.SIG_DFL)  # as it is under nohup
    with subprocess.Popen(words, env=environment(), preexec_fn=not_ignored) as process:
        while process.poll() is None and not list(tmp_path.glob("out/.*")):
            time.sleep(0.02)
        process.send_signal(signal.Signals[name])
    assert (process.returncode, list(tmp_path.glob("out/*"))) == (128 + signal.Signals[name], [])
