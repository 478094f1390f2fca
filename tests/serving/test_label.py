"""The `label` command, in headless Chromium."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from helpers import command, environment, read, read_jsonl, sample, write_jsonl
from playwright.sync_api import expect

from benchmarks.common import records_of
from benchmarks.speed.labelling import label_from_gold
from toolkit.serving.labelling.desk import ROUND_LABELS

ATTACK = "<img src=x onerror=window.hit=1>"


@contextmanager
def labelling(source, output, *flags, task="ner", **variables):
    """It ends with a kill, so whatever a test finds on disk was saved at once."""
    words = command("label", "--task", task, "--input", source, "--output", output, "--port", 0, *flags)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment(**variables)) as server:
        try:
            yield next(line for line in server.stderr if "http://" in line).split()[-1]
        finally:
            server.kill()


@pytest.fixture
def page(browser):
    expect.set_options(timeout=60_000)
    with browser.new_context() as context:
        yield context.new_page()


def shown(page):
    expect(page.locator("#text")).not_to_be_empty()
    return page.evaluate("shown.text")


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)
        page.wait_for_function("() => !isBusy")


def spans_in(file):
    return [[(span["text"], span["label"]) for span in record["spans"]] for record in read("ner", file)]


@pytest.mark.parametrize(
    ("text", "forwards", "inner", "outer"),
    [
        (f"😀 Bank of Oslo {ATTACK}", "ArrowRight", "Oslo", "Bank of Oslo"),
        ("在北京市住", "ArrowRight", "市", "北京市"),
        ("זה בנק של חיפה", "ArrowLeft", "חיפה", "בנק של חיפה"),
    ],
)
def test_nested_spans_by_keyboard_in_any_script(text, forwards, inner, outer, page, file, tmp_path):
    with labelling(file("a.txt", text), tmp_path / "out.jsonl", "--labels", "ORG") as address:
        page.goto(address)
        assert shown(page) == text
        keys(page, "1", "Delete", forwards, f"Shift+{forwards}", f"Shift+{forwards}", "1", "l")
        page.keyboard.type("Ort <b>")
        keys(page, "Enter", "Home", "2", "u", forwards, forwards, forwards, "2", "Enter")
        expect(page.locator("#done")).to_be_visible()
        assert page.evaluate("window.hit") is None
    assert spans_in(tmp_path / "out.jsonl") == [[(outer, "ORG"), (inner, "Ort <b>")]]


def test_skip_undo_back_a_second_tab_and_a_kill_lose_nothing(page, file, tmp_path):
    source = file("a.txt", "".join(f"Name{letter} left\n" for letter in "abcdef"))
    output = file("out.jsonl", '{"text": "Mine",  "spans": [], "note": 1}\n')
    with labelling(source, output, "--labels", "PER,LOC") as address:
        page.goto(address)
        first = shown(page)
        keys(page, "1", "Enter")
        skipped = shown(page)
        keys(page, "s", "1", "Enter", "u")
        third = shown(page)
        assert len(read_jsonl(output.read_text("utf-8"))) == 2
        keys(page, "Enter", "b", "b", "b")
        assert shown(page) == first
        keys(page, "2", "Enter")

        other = page.context.new_page()
        other.goto(address)
        fourth = shown(other)
        other.locator(".word").first.click()
        keys(other, "1", "Enter")
        keys(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("decided elsewhere")
        with output.open("a", encoding="utf-8") as by_hand:
            by_hand.write('{"text": "Typed meanwhile", "spans": []}\n')
        keys(page, "n")
        fifth = shown(page)
        keys(page, "Enter")
    keys(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("wasn't saved")

    assert output.read_text("utf-8").startswith('{"text": "Mine",  "spans": [], "note": 1}\n')
    labelled = [[(text.split()[0], label)] for text, label in ((first, "LOC"), (third, "PER"), (fourth, "PER"))]
    assert spans_in(output) == [[], *labelled, [], []]
    with labelling(source, output) as address:
        page.goto(address)
        assert shown(page) not in (first, skipped, third, fourth, fifth)
        expect(page.locator("#counts")).to_have_text("6 labelled, 1 skipped, 1 left")


def test_a_finger_selects_a_word_beside_a_tag(browser, tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", [{"text": "So Al-Bo left", "spans": [[3, 5, "PER"]]}])
    with labelling(source, tmp_path / "out.jsonl") as address:
        page = browser.new_context(viewport={"width": 390, "height": 664}, has_touch=True, is_mobile=True).new_page()
        page.goto(address)
        for target in (".word >> nth=0", ".word >> nth=2", ".label", "#accept"):
            page.tap(target)
        expect(page.locator("#done")).to_be_visible()
    assert spans_in(tmp_path / "out.jsonl") == [[("So Al-", "PER"), ("Al", "PER")]]


def test_a_classifier_gets_one_label_or_several(page, file, tmp_path):
    output = tmp_path / "out.jsonl"
    with labelling(file("a.txt", "one\ntwo\n"), output, "--labels", "a,b", task="classification") as address:
        page.goto(address)
        shown(page)
        keys(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("Choose a label")
        keys(page, "1", "2", "Enter", "1", "Shift+Digit2", "Enter")
    assert [own.get("label", own.get("labels")) for own in read("classification", output)] == ["b", ["a", "b"]]


def test_first_guesses_come_from_the_records_or_from_a_model(tagger, tmp_path):
    records = [{"text": "Ana Lund left Oslo on Monday.", "spans": [[22, 28, "DAY"]]}]
    for flags, given, expected in [((), records, "DAY"), (("--init", tagger, "--labels", "LOCATION"), [], "LOCATION")]:
        source = write_jsonl(tmp_path / "a.jsonl", given or [{"text": records[0]["text"]}])
        with labelling(source, tmp_path / "out.jsonl", *flags) as address:
            assert [span["label"] for span in httpx.get(f"{address}text").json()["spans"]] == [expected]


def test_the_guards_and_the_lock(file, tmp_path, cli):
    source = file("a.txt", "Ana left\n")
    token = {"Authorization": "Bearer open"}
    with labelling(source, tmp_path / "out.jsonl", TOOLKIT_TOKEN="open") as address:
        assert httpx.get(f"{address}text").status_code == 401
        assert httpx.get(f"{address}text", headers=token | {"Host": "other.example"}).status_code == 403
        assert httpx.post(f"{address}labels", headers=token, content='{"name": "X"}').status_code == 422
        assert httpx.post(f"{address}labels", headers=token, json={"name": "X"}).status_code == 200
        second = cli("label", "--task", "ner", "--input", source, "--output", tmp_path / "out.jsonl", "--port", 0)
        assert "Another `label`" in second.err
    foreign = file("notes.jsonl", "not JSON\n")
    assert cli("label", "--task", "ner", "--input", source, "--output", foreign, "--port", 0).status == 2
    assert foreign.read_text("utf-8") == "not JSON\n"


def test_it_learns_from_a_script_that_labels_by_the_gold(page, tmp_path):
    """With the public sets at hand, on 200 sentences of ncbi-disease."""
    has_data = Path(os.environ.get("TOOLKIT_DATA", ""), "ncbi-disease").is_dir()
    gold = records_of("ner", "ncbi-disease", "train")[:1000] if has_data else sample("ner", "train")
    number = 200 if has_data else ROUND_LABELS + 5
    labels = ",".join(sorted({span["label"] for record in gold for span in record["spans"]}))
    source = write_jsonl(tmp_path / "a.jsonl", [{"text": record["text"]} for record in gold])
    with labelling(source, tmp_path / "out.jsonl", "--labels", labels) as address:
        page.goto(address)
        label_from_gold(page, gold, number)
        expect(page.locator("#chart")).to_be_visible(timeout=300_000)
        expect(page.locator("#command")).to_contain_text("fit --task ner --train")
        page.set_viewport_size({"width": 390, "height": 664})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    wanted = {record["text"]: record["spans"] for record in gold}
    saved = read("ner", tmp_path / "out.jsonl")
    assert len(saved) == number
    assert [record["spans"] for record in saved] == [wanted[record["text"]] for record in saved]
