"""Train the style encoder and export it as ONNX."""
