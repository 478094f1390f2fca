"""Images as people have them, made into the square of RGB pixels that the CNN reads."""

import io
import warnings
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from toolkit.config import limits
from toolkit.errors import BadRecord

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")


def open_image(source: str | bytes, size: int) -> "Image":
    """Upright, in RGB, and decoded at no more than is needed for `size` pixels a side."""
    from PIL import Image, ImageOps

    name = f"the image {source}" if isinstance(source, str) else "the image"
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(source if isinstance(source, str) else io.BytesIO(source), formats=_FORMATS) as image,
        ):
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (size, size))
            return _in_rgb(ImageOps.exif_transpose(image))
    except FileNotFoundError:
        raise BadRecord(f"{name} is missing. Check its name, or give its folder with --images.") from None
    except Image.DecompressionBombError:
        raise BadRecord(f"{name} has more than the limit of {limits.IMAGE_PIXELS:,} pixels. Shrink it.") from None
    except Image.UnidentifiedImageError:
        raise BadRecord(f"{name} is not a JPEG, PNG, WebP, BMP, GIF or TIFF file. Save it as one.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BadRecord(f"{name} can't be read ({error}). Copy or save it again.") from None


def _in_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip rather than scale
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def pixels(sources: list[str] | list[bytes], size: int) -> np.ndarray:
    """(B, size, size, 3). The whole image is squeezed into the square, so that nothing in it is lost."""
    from PIL.Image import Resampling

    return np.stack([np.asarray(open_image(one, size).resize((size, size), Resampling.BICUBIC)) for one in sources])


def scrambled(source: str | bytes, size: int, random: Random) -> bytes:
    """The image in small tiles that are shuffled, as a file. It shows nothing that a caption could name."""
    from PIL import Image

    tiles = random.choice((8, 16))
    side = size // tiles
    grid = np.asarray(open_image(source, size).resize((tiles * side, tiles * side))).reshape(
        tiles, side, tiles, side, 3
    )
    shuffled = grid.swapaxes(1, 2).reshape(-1, side, side, 3)[random.sample(range(tiles**2), tiles**2)]
    whole = shuffled.reshape(tiles, tiles, side, side, 3).swapaxes(1, 2).reshape(tiles * side, tiles * side, 3)
    file = io.BytesIO()
    Image.fromarray(whole).save(file, "BMP")
    return file.getvalue()
