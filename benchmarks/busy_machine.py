"""Steps a second of `fit`: alone, and beside one busy process."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from toolkit.console import table

FIT = [
    "-m",
    "toolkit",
    "fit",
    "--task",
    "ner",
    "--data",
    "conll2003",
    "--init",
    "none",
    "--minutes",
    "0.2",
    "--skip-test",
]


def steps_a_second() -> float:
    with TemporaryDirectory() as out:
        subprocess.run([sys.executable, *FIT, "--out", out], check=True, capture_output=True)
        run = json.loads(Path(out, "config.json").read_text("utf-8"))["run"]
    return run["steps"] / run["seconds"]


def main() -> None:
    speeds = {"alone": steps_a_second()}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            speeds["beside a busy process"] = steps_a_second()
        finally:
            busy.kill()
    rows = [[name, speed, 100 * speed / speeds["alone"]] for name, speed in speeds.items()]
    print(table([["", "steps/s", "%"], *rows]))


if __name__ == "__main__":
    main()
