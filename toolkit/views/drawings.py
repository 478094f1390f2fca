"""The parts that the tasks' drawings are made of."""

import io
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np

from toolkit.data.rows import Record

if TYPE_CHECKING:
    from PIL.Image import Image

_HUES = {"POS": 135, "VERY_POS": 160, "NEG": 15, "VERY_NEG": 350, "PER": 275, "LOC": 190, "ORG": 40, "MISC": 85}
_POLARITIES = {"POSITIVE": "POS", "NEGATIVE": "NEG", "NEUTRAL": "NEU"}


def paragraph(text: str, kind: str = "text") -> str:
    return f'<p class="{kind}" dir="auto">{escape(text)}</p>'


def lead(text: str, score: float) -> str:
    return f'<p class="lead" dir="auto">{escape(text)} <span class="note">score {score:.0%}</span></p>'


def marked_text(text: str, spans: Sequence[Record]) -> str:
    parts, position = [], 0
    for span in spans:
        name = _POLARITIES.get(span["label"].upper(), span["label"].upper())
        look = 'class="plain"' if name == "NEU" else f'style="--hue:{_HUES.get(name, crc32(name.encode()) % 360)}"'
        caption = f"<small>{escape(span['label'])} {span['score']:.0%}</small>"
        parts += [escape(text[position : span["start"]]), f"<mark {look}>{escape(span['text'])}{caption}</mark>"]
        position = span["end"]
    return f'<p class="text" dir="auto">{"".join(parts)}{escape(text[position:])}</p>'


def heated_text(text: str, offsets: Sequence[Sequence[int]], weights: np.ndarray, answer: range = range(0)) -> str:
    """The words at `offsets`, each shaded by its weight. Those that begin within `answer` are underlined."""
    parts, position = ["… " * bool(text[: offsets[0][0]].strip())], offsets[0][0]
    for (start, end), weight in zip(offsets, weights / max(weights.max(), 1e-9), strict=True):
        kind = "heat answer" if start in answer else "heat"
        parts += [
            escape(text[position:start]),
            f'<span class="{kind}" style="--w:{weight:.2f}">{escape(text[start:end])}</span>',
        ]
        position = end
    return f'<p class="text" dir="auto">{"".join(parts)}{" …" * bool(text[position:].strip())}</p>'


def grid(
    rows: Sequence[str], columns: Sequence[str], weights: Sequence[Sequence[float]], copied: Sequence[bool] = ()
) -> str:
    head = "".join(f'<th scope="col"><span>{escape(word)}</span></th>' for word in columns)
    body = "".join(
        f'<tr><th scope="row"{" class=copied" * bool(copied and copied[index])}>{escape(word)}</th>'
        + "".join(
            f'<td style="--w:{weight:.2f}" title="{weight:.0%}"></td>' if weight >= 0.01 else "<td></td>"
            for weight in own
        )
        + "</tr>"
        for index, (word, own) in enumerate(zip(rows, weights, strict=True))
    )
    table = f'<table class="grid"><thead><tr><th></th>{head}</tr></thead><tbody>{body}</tbody></table>'
    return f'<div class="scroll" tabindex="0">{table}</div>'


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{content}</details>"


def data_url(image: "Image", kind: str) -> str:
    image.save(content := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"


def looks(image: "Image", words: Sequence[str], weights: Sequence[Sequence[float]]) -> str:
    """The picture once for each word, dark where that word didn't look."""
    from PIL import Image

    image.thumbnail((320, 320))
    figures = [("picture", Image.new("LA", (1, 1)))]
    for word, own in zip(words, np.array(weights), strict=True):
        side = round(len(own) ** 0.5)
        shade = np.zeros((side, side, 2), np.uint8)
        # A photo's attention is spread wide, so its range is stretched, but never more than fourfold.
        shade[..., 1] = (215 * (own.max() - own) / max(np.ptp(own), own.max() / 4, 1e-9)).reshape(side, side)
        figures.append((word, Image.fromarray(shade)))
    drawn = "".join(
        f'<figure><img alt="" src="{data_url(shade, "png")}">'
        f"<figcaption{' class=note' * (not index)}>{escape(word)}</figcaption></figure>"
        for index, (word, shade) in enumerate(figures)
    )
    picture = f"--picture:url({data_url(image, 'jpeg')});--ratio:{image.width}/{image.height}"
    note = paragraph("Each word's picture is brightest where it looked most, and darkest where least.", "note")
    return f'<div class="looks" style="{picture}">{drawn}</div>{note}'
