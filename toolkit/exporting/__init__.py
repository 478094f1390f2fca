"""Models for ONNX Runtime. Only `export.py` and `graphs.py` need torch."""
