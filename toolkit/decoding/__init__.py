"""From scores to outputs, in NumPy alone, so that torch and ONNX Runtime share it."""
