"""Running the shipped networks in ONNX Runtime."""

import functools
import hashlib
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from calliindex.errors import UnavailableError
from calliindex.networks import manifest
from calliindex.settings import PREFIX, load_settings

_CPU = "CPUExecutionProvider"


class Network:
    """An ONNX model that runs on the calling thread. Threads may share it."""

    def __init__(self, model: bytes, provider: str = _CPU) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # Its errors are raised too.
        # The CPU takes any step that another provider lacks.
        providers = list(dict.fromkeys([provider, _CPU]))
        self._session = onnxruntime.InferenceSession(model, options, providers)
        if provider not in self._session.get_providers():
            raise UnavailableError(
                f"{provider} did not start; mend its drivers, or unset {PREFIX}PROVIDER."
            )

    def run(self, batch: int, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The outputs for one or more rows of input, of which it takes `batch` at a time."""
        count = len(next(iter(inputs.values())))
        parts = [
            self._session.run(None, {name: rows[at : at + batch] for name, rows in inputs.items()})
            for at in range(0, count, batch)
        ]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]


@functools.cache
def load(name: str) -> Network:
    model = (manifest.WEIGHTS / f"{name}.onnx").read_bytes()
    if hashlib.sha256(model).hexdigest() != manifest.hashes()[name]:
        raise UnavailableError(f"The weights in {name}.onnx are damaged; install calliindex again.")
    return Network(model, provider_named(load_settings().provider))


def provider_named(name: str) -> str:
    """ONNX Runtime's full name for one such as `cuda`."""
    installed = {
        provider.removesuffix("ExecutionProvider").lower(): provider
        for provider in onnxruntime.get_available_providers()
        if provider != "AzureExecutionProvider"  # It only calls remote models.
    }
    if name.lower() not in installed:
        raise UnavailableError(
            f"ONNX Runtime has no {name} provider here; install a build that has, such as"
            f" onnxruntime-gpu, or set {PREFIX}PROVIDER to one of {', '.join(installed)}."
        )
    return str(installed[name.lower()])
