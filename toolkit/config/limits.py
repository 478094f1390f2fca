"""The largest input that is accepted. docs/data.md lists these; change both together."""

RECORD_CHARACTERS = 5_000_000
LINE_CHARACTERS = 64_000_000
JSON_NESTING = 100
IMAGE_PIXELS = 120_000_000
# A file that is parsed in one piece (JSON, XML, a workbook), after decompression.
DOCUMENT_BYTES = 1_000_000_000
# Text compresses about 4 to 1. Past the allowance, a file may unpack to this many times its size.
COMPRESSION_RATIO = 200
COMPRESSION_ALLOWANCE = 100_000_000
LABELS = 250
