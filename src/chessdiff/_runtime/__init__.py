"""Plumbing that knows nothing of chess: files, processes, clusters, downloads and ONNX sessions."""
