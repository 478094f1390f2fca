"""The server's page and `explain`, in headless Chromium."""

import json
import re
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, environment, sample, untrained
from playwright.sync_api import expect

import toolkit
from toolkit.registry import TASKS, task_class
from toolkit.serving.limits import IMAGE_BYTES
from toolkit.views.attention import grid
from toolkit.views.page import Explanation

ATTACK = "<script>window.hit=1</script><img src=x onerror=window.hit=1>"
PHONE = {"width": 390, "height": 664}


@contextmanager
def serving(folder, **variables):
    words = command("serve", folder, "--port", 0)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment(**variables)) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()
        assert server.wait(30) == 0


@pytest.fixture(scope="module")
def address(joint):
    with serving(joint) as address:
        yield address


@pytest.fixture(scope="module")
def tab(browser):
    expect.set_options(timeout=30_000)
    return browser.new_context(permissions=["clipboard-read"]).new_page()


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate("sessionStorage.clear()")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def sent_by(page, action):
    """The input that the page sends, once its answer is drawn."""
    with page.expect_request("**/explain") as sent:
        action()
    expect(page.locator("#status")).to_contain_text("ms")
    return sent.value.post_data_json["inputs"][0]


def file_of(path):
    return "data:image/png;base64," + b64encode(Path(path).read_bytes()).decode()


@pytest.mark.parametrize("screen", [PHONE, {"width": 360, "height": 400}], ids=["phone", "under a keyboard"])
def test_on_a_phone_each_result_and_message_comes_into_view(browser, address, screen):
    page = browser.new_page(viewport=screen, is_mobile=True, has_touch=True)
    page.goto(address)
    for task in TASKS:
        press(page, task)
        page.locator("#examples button").first.tap()
        expect(page.locator("#result :is(.lead, .tagged)").first).to_be_in_viewport(ratio=0.5, timeout=30_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    page.evaluate("scrollTo(0, 0)")
    page.set_input_files("input[type=file]", {"name": "a.png", "mimeType": "image/png", "buffer": b"not an image"})
    expect(page.get_by_role("alert")).to_have_text(re.compile("^The image is not a JPEG"))
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_what_was_typed_outlasts_a_task_button_an_example_and_a_reload(page):
    box = page.get_by_label("text", exact=True)
    box.fill("My own text")
    press(page, "ner")
    press(page, "sentiment")
    expect(box).to_have_value("My own text")
    box.fill("Another")
    press(page, "qa")
    page.get_by_label("question", exact=True).fill("Why?")
    press(page, "ner")
    assert sent_by(page, page.locator("#examples button").first.click)["text"] == box.input_value() != "My own text"
    assert sent_by(page, lambda: press(page, "My own text")) == {"text": "My own text"}
    expect(box).to_have_value("My own text")
    press(page, "qa")
    page.reload()
    expect(page.get_by_label("question", exact=True)).to_have_value("Why?")
    press(page, "ner")
    expect(box).to_have_value("My own text")


def test_a_text_that_was_carried_to_a_task_and_run_there_outlasts_an_edit_of_the_first(page):
    box = page.get_by_label("text", exact=True)
    box.fill("Carried")
    press(page, "sentiment")
    sent_by(page, lambda: press(page, "Predict"))
    press(page, "ner")
    box.fill("Edited")
    press(page, "sentiment")
    expect(box).to_have_value("Carried")


def test_a_question_after_an_example_runs_on_its_context_and_no_own_text_is_lost(page):
    press(page, "qa")
    question = page.get_by_label("question", exact=True)
    page.get_by_label("context").fill("Ana left Oslo")
    question.fill("Who left?")
    example = sent_by(page, page.locator("#examples button").first.click)
    question.fill("And why?")
    asked = sent_by(page, lambda: question.press("Enter"))
    assert asked == {"question": "And why?", "context": example["context"]}
    page.reload()
    assert sent_by(page, lambda: press(page, "Who left?")) == {"question": "Who left?", "context": "Ana left Oslo"}
    assert sent_by(page, lambda: press(page, "And why?")) == asked


def test_a_text_is_refused_in_its_own_characters_and_only_past_the_servers_limit(page):
    press(page, "summarization")
    box = page.get_by_label("source", exact=True)
    box.fill("é" * 100_001)
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_contain_text("it has 100,001 characters, and 100,000 fit")
    box.fill("é" + " " * 199_998)
    assert len(sent_by(page, lambda: press(page, "Predict"))["source"].encode()) == 200_000


@pytest.mark.parametrize(
    ("status", "detail", "shown"),
    [
        (413, "The text is over the limit of 0.08 MB at a beam of 5.", "too large for this server"),
        (422, "This model has no task 'ner'.", "Reload the page"),
        (503, "The queue is full.", "server is busy"),
        (502, None, "server couldn't answer"),
    ],
)
def test_errors_are_in_the_pages_words(page, status, detail, shown):
    page.route("**/explain", lambda route: route.fulfill(status=status, json={"detail": detail}))
    page.locator("#examples button").first.click()
    expect(page.get_by_role("alert")).to_contain_text(shown)


def test_on_a_phone_a_grid_shows_its_cells_beside_a_long_word_and_says_if_it_goes_on(browser):
    def drawn(source):
        target = ["Rindfleischetikettierungsüberwachungsaufgabenübertragungsgesetz", "da"]
        return grid(target, source, np.full((2, len(source)), 0.5))

    page = browser.new_page(viewport=PHONE)
    page.set_content(Explanation.of("Test", [drawn(["a" * 200, "b"]), drawn(["word"] * 30)]).html)
    narrow, wide = page.locator(".scroll").all()
    expect(narrow.locator("td").last).to_be_in_viewport(ratio=1)
    page.wait_for_function("(one) => getComputedStyle(one, '::before').height != '0px'", arg=wide.element_handle())
    assert narrow.evaluate("(one) => getComputedStyle(one, '::before').height") == "0px"


def test_enter_runs_a_question_and_copy_takes_the_answer_alone(page):
    press(page, "qa")
    page.get_by_label("context").fill("Ana left Oslo")
    page.keyboard.press("Enter")
    page.get_by_label("question", exact=True).fill("Who left?")
    assert sent_by(page, lambda: page.keyboard.press("Enter")) == {
        "question": "Who left?",
        "context": "Ana left Oslo\n",
    }
    answer = page.inner_text(".lead")
    press(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == answer
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.output'))")
    assert page.evaluate("getSelection().toString()").strip() == answer
    assert "score" in page.inner_text(".output")


def test_the_image_that_was_chosen_last_is_the_one_captioned(page):
    chosen, dropped = (record["image"] for record in sample("captioning")[1:3])
    example = page.locator("#examples button").first
    drop = """async (url) => {
        const dataTransfer = new DataTransfer();
        const bytes = Uint8Array.from(atob(url.split(",")[1]), (character) => character.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], "dropped.png", { type: "image/png" }));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    press(page, "captioning")
    for action, image, name in [
        (lambda: page.set_input_files("[type=file]", chosen), file_of(chosen), Path(chosen).name),
        (example.click, example.locator("img").get_attribute("src"), "Example 1"),
        (lambda: page.set_input_files("[type=file]", chosen), file_of(chosen), Path(chosen).name),
        (lambda: page.evaluate(drop, file_of(dropped)), file_of(dropped), "dropped.png"),
    ]:
        assert sent_by(page, action) == sent_by(page, lambda: press(page, "Predict")) == {"image": image}
        assert page.inner_text("#picture") == name
    assert page.locator(".looks img").first.bounding_box()["width"] >= 240


def test_a_photo_over_the_limit_is_refused_by_that_limit_and_leaves_no_earlier_image(page, file):
    press(page, "captioning")
    sent_by(page, page.locator("#examples button").first.click)
    page.set_input_files("[type=file]", file("large.jpg", bytes(IMAGE_BYTES + 1)))
    expect(page.get_by_role("alert")).to_contain_text("has 12.1 MB, and the limit is 12 MB")
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_contain_text("Choose an image first")


def test_a_request_that_hangs_can_be_cancelled(page):
    page.route("**/explain", lambda route: None)
    with page.expect_request("**/explain"):
        page.locator("#examples button").first.click()
    with page.expect_event("requestfailed"):
        press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    expect(page.locator("#cancel")).to_be_hidden()
    expect(page.locator("#error")).to_be_hidden()


def test_an_unexpected_401_brings_up_the_token_prompt(page):
    expect(page.get_by_label("Access token")).to_be_hidden()
    page.route("**/explain", lambda route: route.fulfill(status=401, body="<h1>No</h1>"))
    page.locator("#examples button").first.click()
    expect(page.get_by_label("Access token")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("needs its access token")


def test_a_wrong_token_is_called_wrong(page):
    with serving(ROOT / "tests/fixtures/exports-1/sentiment-fp32", TOOLKIT_TOKEN="sécret") as address:
        page.goto(address)
        page.get_by_label("text", exact=True).fill("Good soup")
        page.get_by_label("Access token").fill("不对")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("token is wrong")
        page.get_by_label("Access token").fill(" sécret ")
        assert sent_by(page, lambda: page.keyboard.press("Enter")) == {"text": "Good soup"}


def test_a_long_source_is_text_that_is_shaded_for_the_chosen_word(page):
    lines = [f"Ana: item{number} then" for number in range(120)]
    read = " ".join(lines[:100]).split()
    weights = np.zeros((2, len(read)))
    weights[0, read.index("item3")] = weights[1, read.index("item90")] = 1
    attention = {"source": read, "target": ["Early", "late"], "weights": weights.tolist(), "copied": [False, True]}
    record = {"source": "\n".join(lines), "target": "Early late", "attention": [attention | {"is_chosen": True}]}
    page.set_content(Explanation.of("Test", 2 * [task_class("summarization").view.draw(record)]).html)
    first, second = page.locator(".card").all()

    def shaded(drawing):
        is_shaded = "(word) => !getComputedStyle(word).backgroundColor.endsWith(', 0)')"
        return drawing.locator(".heat").evaluate_all(f"(all) => all.filter({is_shaded}).map((one) => one.innerText)")

    assert page.locator("table").count() == 0
    assert "item0 then\nAna:" in first.inner_text()
    assert "chose 300 of its 360 words" in first.inner_text()
    first.locator("label", has_text="Early").click()
    assert (shaded(first), shaded(second)) == (["item3"], ["item3", "item90"])
    page.keyboard.press("ArrowRight")
    assert shaded(first) == ["item90"]


def test_a_text_with_no_span_says_so():
    draw = task_class("ner").view.draw
    assert "Nothing found" in draw({"text": "Hi", "spans": []})
    assert "Nothing found" not in draw({"text": "Hi", "spans": [{"start": 0, "end": 2, "label": "X"}]})


@pytest.mark.parametrize("task", TASKS)
def test_a_gold_record_can_be_drawn(task):
    assert "score" not in task_class(task).view.draw(sample(task)[0])


def test_typed_markup_stays_text(page):
    page.get_by_label("text", exact=True).fill(ATTACK)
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
