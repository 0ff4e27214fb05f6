"""A model as ONNX files and a short script, which need neither tgg nor torch."""
