"""`install` puts this folder on the path, where its package is named `onnxruntime`.

The metadata is an egg-info, since wheels are built without any further dist-info.
"""
