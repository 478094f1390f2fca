"""A caption, with where each of its words looked."""

from toolkit.io.rows import Record
from toolkit.views.attention import PICTURE_SIDE, looks
from toolkit.views.page import View, paragraph

from .._generation.view import written_lead
from .images import open_image


class CaptionView(View):
    def draw(self, record: Record) -> str:
        if not record["image"].strip():
            return paragraph("No image.", "notice")
        attention = record.get("attention", {})
        image = open_image(record["image"], PICTURE_SIDE)
        pictures = looks(image, attention.get("target", []), attention.get("weights", []))
        return written_lead(record["captions"][0], record) + pictures

    def plain_text(self, record: Record) -> str:
        return str(record["captions"][0])

    def display(self, record: Record) -> list[tuple[str, str]]:
        others = (f"\n  or: {other['captions'][0]}" for other in record.get("alternatives", []))
        caption = (record["captions"][0], "doubtful" if record.get("doubtful") else "")
        return [(f"{record['image']}: ", ""), caption, ("".join(others), "")]
