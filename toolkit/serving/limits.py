"""The largest request that is accepted. docs/serving.md lists these; change both together."""

MEGABYTE = 1_000_000
IMAGE_BYTES = 12 * MEGABYTE
# The largest image in base64, with room for the JSON around it.
BODY_BYTES = IMAGE_BYTES * 4 // 3 + 10_000
INPUTS = 1000
IMAGES = 250
TEXT_BYTES = 2 * MEGABYTE
# Where text is generated: its bytes times the beam.
SEARCHED_BYTES = 4 * MEGABYTE
# A drawing is many times the size of its text, so /explain takes this part of the last three.
DRAWN_SHARE = 0.1
# Terms, glossary entries or documents in a request.
ENTRIES = 50_000
