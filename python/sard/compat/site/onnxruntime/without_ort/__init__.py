"""What inference libraries import from ONNX Runtime's tools, for when it is not installed."""
