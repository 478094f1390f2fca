"""How long the page of `label` takes to show the next text, as a script labels by a set's gold spans."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks.common import records_of, write_jsonl
from toolkit.console import table
from toolkit.io.rows import Record

# From the key to the frame in which the next text is drawn.
_TIMED_ENTER = """async () => {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", code: "Enter", bubbles: true}));
    do await new Promise(requestAnimationFrame); while (isBusy);
    return [performance.now() - started, status.isLearning];
}"""


def label_from_gold(page: Page, gold: list[Record], number: int) -> list[tuple[float, bool]]:
    """It removes wrong guesses, and adds what is missing. Gives each wait in ms, and whether a model trained."""
    wanted = {record["text"]: record["spans"] for record in gold}
    page.wait_for_selector(".word")
    times = []
    for _ in range(number):
        shown = page.evaluate("shown")
        labels = [name for name, _ in shown["status"]["labels"]]
        starts, ends = zip(*shown["words"], strict=True)
        spans = [{key: span[key] for key in ("start", "end", "label")} for span in wanted[shown["text"]]]
        if shown["spans"] != spans:
            for _ in shown["spans"]:
                page.locator(".tag").first.dispatch_event("click")
            for span in spans:
                first = starts.index(span["start"])
                page.locator(".word").nth(first).dispatch_event("pointerdown", {"pointerType": "mouse"})
                for _ in range(ends.index(span["end"]) - first):
                    page.keyboard.press("Shift+ArrowRight")
                page.keyboard.press(str(labels.index(span["label"]) + 1))
        times.append(tuple(page.evaluate(_TIMED_ENTER)))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--picture", help="a PNG file for the page as it is at the end")
    arguments = parser.parse_args()
    gold = records_of("ner", arguments.data, "train")
    labels = ",".join(sorted({span["label"] for record in gold for span in record["spans"]}))
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_jsonl([{"text": record["text"]} for record in gold], Path(folder, "texts.jsonl"))
        flags = [
            "--task",
            "ner",
            "--input",
            "texts.jsonl",
            "--labels",
            labels,
            "--output",
            "labels.jsonl",
            "--port",
            "0",
        ]
        command = [sys.executable, "-m", "toolkit", "label", *flags]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(next(line for line in server.stderr or () if "http://" in line).split()[-1])
                times = label_from_gold(page, gold, arguments.texts)
                if arguments.picture:
                    page.wait_for_function("() => !status.isLearning", timeout=600_000)
                    page.keyboard.press("n")
                    page.wait_for_function("() => !isBusy")
                    page.screenshot(path=arguments.picture, full_page=True)
            finally:
                server.terminate()
    waits = [milliseconds for milliseconds, _ in times]
    row = [len(waits), sum(is_learning for _, is_learning in times), median(waits), max(waits)]
    print(table([["texts", "while a model trained", "median, ms", "longest, ms"], row]))


if __name__ == "__main__":
    main()
