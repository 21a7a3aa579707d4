"""Index calligraphy and handwriting by script style and writer."""

import os

# ONNX Runtime reports to Microsoft unless this is set before it loads. See its Privacy.md.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
