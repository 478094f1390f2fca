"""Where each word looked: in a grid, in a text or in a picture. `weights` has a row for each word that looks."""

import io
from base64 import b64encode
from collections.abc import Collection, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from toolkit.views.drawings import paragraph

if TYPE_CHECKING:
    from PIL.Image import Image

Weights = Sequence[Sequence[float]]
PICTURE_SIDE = 480
# Fainter shades can't be seen, and would only make the page larger.
_FAINTEST_CELL = 0.01
_FAINTEST_WORD = 0.04
# Of 255. What a word ignored can still be made out.
_DARKEST = 180


def grid(rows: Sequence[str], columns: Sequence[str], weights: Weights, copied: Collection[int] = ()) -> str:
    head = "".join(f'<th scope="col">{_heading(word)}</th>' for word in columns)
    body = []
    for index, (word, own) in enumerate(zip(rows, weights, strict=True)):
        kind = ' class="copied"' if index in copied else ""
        body.append(f'<tr><th scope="row"{kind}>{_heading(word)}</th>{"".join(map(_cell, own))}</tr>')
    table = f'<table class="grid"><thead><tr><th></th>{head}</tr></thead><tbody>{"".join(body)}</tbody></table>'
    return f'<div class="scroll" tabindex="0">{table}</div>'


def _heading(word: str) -> str:
    """A long word is shortened by the style, so that it can't crowd out the grid."""
    return f'<span title="{escape(word)}">{escape(word)}</span>'


def _cell(weight: float) -> str:
    return f'<td style="--w:{weight:.2f}" title="{weight:.0%}"></td>' if weight >= _FAINTEST_CELL else "<td></td>"


def shaded_text(
    words: Sequence[str],
    text: str,
    offsets: Sequence[Sequence[int]],
    weights: Weights,
    copied: Collection[int] = (),
    answer: range = range(0),
) -> str:
    """`words` to choose from, above a text that is shaded by where the chosen one looked.

    `offsets` places the text's words, and those that begin within `answer` are underlined. Choosing needs no script, as
    notebooks run none: each word of the text holds a shade for each choice, and the checked radio button picks one.
    """
    rows = np.array([np.mean(weights, 0), *weights])
    shades = rows / np.maximum(rows.max(1, keepdims=True), 1e-9)
    choices = [_choice(0, "all words", "all")]
    choices += [_choice(index + 1, word, "copied" if index in copied else "") for index, word in enumerate(words)]
    rules = "".join(f".tk .shaded:has(.c{row}:checked) .heat{{--w:var(--c{row},0)}}" for row in range(len(rows)))

    position = offsets[0][0]
    parts = ["… " if text[:position].strip() else ""]
    for (start, end), own in zip(offsets, shades.T, strict=True):
        kind = "heat answer" if start in answer else "heat"
        style = ";".join(f"--c{row}:{own[row]:.2f}" for row in np.flatnonzero(own >= _FAINTEST_WORD))
        parts.append(escape(text[position:start]))
        parts.append(f'<span class="{kind}" style="{style}">{escape(text[start:end])}</span>')
        position = end
    parts.append(" …" if text[position:].strip() else "")
    return (
        f'<form class="shaded"><style>{rules}</style>'
        f'<div class="choices" dir="auto" role="radiogroup" aria-label="The word to follow">{" ".join(choices)}</div>'
        f'<p class="text" dir="auto">{"".join(parts)}</p></form>'
    )


def _choice(row: int, word: str, kind: str) -> str:
    button = f'<input type="radio" name="word" class="c{row}"{"" if row else " checked"}>'
    return f'<label class="{kind}">{button}{escape(word)}</label>'


def looks(image: "Image", words: Sequence[str], weights: Weights) -> str:
    """The picture once as it is, and once for each word, dark where that word didn't look."""
    from PIL import Image

    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    figures = [_figure(Image.new("LA", (1, 1)), "the picture", "note")]
    for word, own in zip(words, np.array(weights), strict=True):
        side = round(len(own) ** 0.5)
        shade = np.zeros((side, side, 2), np.uint8)
        # A photo's attention is spread wide, so its range is stretched, but never more than fourfold.
        shade[..., 1] = (_DARKEST * (own.max() - own) / max(np.ptp(own), own.max() / 4, 1e-9)).reshape(side, side)
        figures.append(_figure(Image.fromarray(shade), word, ""))
    picture = f"--picture:url({_data_url(image, 'jpeg')});--ratio:{image.width}/{image.height}"
    note = paragraph("Each word's picture is brightest where it looked most, and darkest where least.", "note")
    return f'<div class="looks" style="{picture}">{"".join(figures)}</div>{note if words else ""}'


def _figure(shade: "Image", caption: str, kind: str) -> str:
    image = f'<img alt="" src="{_data_url(shade, "png")}">'
    return f'<figure>{image}<figcaption class="{kind}">{escape(caption)}</figcaption></figure>'


def _data_url(image: "Image", kind: str) -> str:
    content = io.BytesIO()
    image.save(content, kind)
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"
