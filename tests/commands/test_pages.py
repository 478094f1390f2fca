"""The server's page and `explain`, in headless Chromium."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from helpers import command, environment, sample, untrained
from playwright.sync_api import expect, sync_playwright

import toolkit
from toolkit.registry import TASKS

ATTACK = "<script>window.hit=1</script><img src=x onerror=window.hit=1>"


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def address(joint):
    with subprocess.Popen(
        command("serve", joint, "--port", 0), stderr=subprocess.PIPE, text=True, env=environment()
    ) as server:
        yield server.stderr.readline().split()[-1]
        server.terminate()
        assert server.wait(30) == 0


def test_each_task_can_be_tried_at_phone_width(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(address)
    for task in TASKS:
        page.get_by_role("button", name=task, exact=True).press("Enter")
        page.locator("#examples button").first.press("Enter")
        expect(page.locator("#result .card")).to_be_visible(timeout=30_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_input_files("input[type=file]", {"name": "a.png", "mimeType": "image/png", "buffer": b"not an image"})
    expect(page.get_by_role("alert")).to_contain_text("not a JPEG")


def test_typed_markup_stays_text(browser, address):
    page = browser.new_page()
    page.goto(address)
    page.get_by_label("text").fill(ATTACK)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result")).to_contain_text("<", timeout=30_000)
    assert page.locator("#result script, #result img").count() == 0


@pytest.mark.parametrize("task", ["ner", "qa", "translation", "summarization"])
def test_explained_markup_stays_text(browser, joint, tmp_path, cli, task):
    if task == "ner":
        network, _ = untrained("ner", [{"text": "a", "spans": [{"start": 0, "end": 1, "label": ATTACK, "text": "a"}]}])
        network.heads[0].from_word.bias.data[4] = 50
        network.save(joint := tmp_path / "m")
    context = ["--context", ATTACK] if task == "qa" else []
    assert cli("explain", joint, "--task", task, ATTACK, *context, "--out", tmp_path / "a.html").status == 0
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    assert page.evaluate("window.hit") is None
    assert page.locator("script, img").count() == 0
    assert "<script>" in page.inner_text("body")


@pytest.mark.parametrize("task", ["translation", "captioning"])
def test_the_attention_is_that_of_the_chosen_words(joint, task):
    model, record = toolkit.load(joint), sample(task)[0]
    (found,) = model.stream([model.input(record, task)], task, explain=True)
    attention = found["attention"][0] if task == "translation" else found["attention"]
    assert attention["target"] == model.tasks[task].view.plain_text(found).split()
    np.testing.assert_allclose(np.sum(attention["weights"], 1), 1, atol=0.02)
    assert json.dumps(found)
    assert attention["target"][0] in model.explain([record], task)._repr_html_()
