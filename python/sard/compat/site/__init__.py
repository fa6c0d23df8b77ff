"""`install` puts this folder on the path, where its package is named `onnxruntime`."""
