"""Where each word looked: in a grid, in a text or in a picture. `weights` has a row for each word that looks."""

import io
from base64 import b64encode
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from toolkit.views.page import drawing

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
    return drawing("grid", rows, columns, weights, copied, _FAINTEST_CELL)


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
    choices = [("all words", "all"), *((word, "copied" if row in copied else "") for row, word in enumerate(words))]

    position = offsets[0][0]
    stretches = [("… " if text[:position].strip() else "", "", "")]
    for (start, end), own in zip(offsets, shades.T, strict=True):
        style = ";".join(f"--c{row}:{own[row]:.2f}" for row in np.flatnonzero(own >= _FAINTEST_WORD))
        stretches.append((text[position:start], "", ""))
        stretches.append((text[start:end], "heat answer" if start in answer else "heat", style))
        position = end
    stretches.append((" …" if text[position:].strip() else "", "", ""))
    return drawing("shaded_text", choices, stretches)


def looks(image: "Image", words: Sequence[str], weights: Weights) -> str:
    """The picture once as it is, and once for each word, dark where that word didn't look."""
    from PIL import Image

    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    shades = [(_data_url(Image.new("LA", (1, 1)), "png"), "the picture")]
    for word, own in zip(words, np.array(weights), strict=True):
        side = round(len(own) ** 0.5)
        shade = np.zeros((side, side, 2), np.uint8)
        # A photo's attention is spread wide, so its range is stretched, but never more than fourfold.
        shade[..., 1] = (_DARKEST * (own.max() - own) / max(np.ptp(own), own.max() / 4, 1e-9)).reshape(side, side)
        shades.append((_data_url(Image.fromarray(shade), "png"), word))
    return drawing("looks", _data_url(image, "jpeg"), image.width, image.height, shades)


def _data_url(image: "Image", kind: str) -> str:
    content = io.BytesIO()
    image.save(content, kind)
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"
