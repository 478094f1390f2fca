"""A caption, with where each of its words looked."""

from toolkit.io.rows import Record
from toolkit.views.attention import PICTURE_SIDE, looks
from toolkit.views.page import View, lead, paragraph

from .images import open_image


class CaptionView(View):
    def draw(self, record: Record) -> str:
        if not record["image"].strip():
            return paragraph("No image.", "notice")
        attention = record.get("attention", {})
        image = open_image(record["image"], PICTURE_SIDE)
        pictures = looks(image, attention.get("target", []), attention.get("weights", []))
        return lead(record["captions"][0], record.get("score")) + pictures

    def plain_text(self, record: Record) -> str:
        return str(record["captions"][0])

    def display(self, record: Record) -> list[tuple[str, str]]:
        others = (f"\n  or: {other['captions'][0]}" for other in record.get("alternatives", []))
        return [(f"{record['image']}: {record['captions'][0]}{''.join(others)}", "")]
