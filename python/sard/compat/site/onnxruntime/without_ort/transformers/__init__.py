"""Only what Optimum needs to run a model. The optimizer needs ONNX Runtime itself."""
