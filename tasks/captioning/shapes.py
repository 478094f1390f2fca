"""The built-in sample: pictures of coloured shapes, drawn by this code, with captions that it composes."""

import io
import json
from itertools import permutations, product
from pathlib import Path
from random import Random

from toolkit.io.writing import cache_folder, write_atomically

SIZE = 64
_COLOURS = {
    "red": (215, 40, 40),
    "green": (40, 160, 60),
    "blue": (40, 80, 215),
    "yellow": (235, 200, 30),
    "black": (25, 25, 25),
}
_SHAPES = ("circle", "square", "triangle")
_SPLITS = {"train": 600, "val": 60, "test": 80}

Thing = tuple[str, str]
Scene = tuple[Thing, Thing, bool]


def _draw(scene: Scene, random: Random) -> bytes:
    from PIL import Image, ImageDraw

    *things, stacked = scene
    image = Image.new("RGB", (SIZE, SIZE), tuple(random.randint(225, 255) for _ in range(3)))
    pen = ImageDraw.Draw(image)
    for (colour, shape), along in zip(things, (16, 48), strict=True):
        x = along + random.randint(-2, 2)
        y = 32 + random.randint(-5, 5)
        radius = random.randint(11, 13)
        x, y = (y, x) if stacked else (x, y)
        fill = tuple(value + random.randint(-15, 15) for value in _COLOURS[colour])
        if shape == "triangle":
            pen.polygon([(x, y - radius), (x - radius, y + radius), (x + radius, y + radius)], fill)
        else:
            (pen.ellipse if shape == "circle" else pen.rectangle)(
                (x - radius, y - radius, x + radius, y + radius), fill
            )
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def _captions(scene: Scene) -> list[str]:
    first = " ".join(scene[0])
    second = " ".join(scene[1])
    forward, backward = ("above", "below") if scene[2] else ("to the left of", "to the right of")
    return [f"A {first} {forward} a {second}.", f"A {second} {backward} a {first}."]


def drawn_sample() -> Path:
    """Drawn on first use. No scene, and so no caption, is in two splits."""
    folder = cache_folder() / "shapes-1"
    if (folder / "test.jsonl").exists():
        return folder
    random = Random(0)
    scenes = [(a, b, stacked) for a, b in permutations(product(_COLOURS, _SHAPES), 2) for stacked in (False, True)]
    random.shuffle(scenes)
    own = {"train": scenes[140:], "val": scenes[:60], "test": scenes[60:140]}
    for split, size in _SPLITS.items():
        lines = []
        for number in range(size):
            scene = own[split][number % len(own[split])]
            name = f"images/{split}-{number}.png"
            write_atomically(folder / name, _draw(scene, random), durable=False)
            lines.append(json.dumps({"image": name, "captions": _captions(scene)}) + "\n")
        write_atomically(folder / f"{split}.jsonl", "".join(lines).encode())
    return folder
