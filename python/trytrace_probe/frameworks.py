"""What has to happen before a particular framework is imported, and that no preset can say."""

from __future__ import annotations

import importlib.util
import os


def prepare_import(module: str) -> None:
    if module.partition(".")[0] == "keras":
        choose_keras_backend()


def choose_keras_backend() -> None:
    """Keras assumes TensorFlow, and fails to import where only another backend is installed."""
    for name in ("tensorflow", "jax", "torch"):
        spec = importlib.util.find_spec(name)
        # A folder of the project's that merely has this name has no origin.
        if spec is not None and spec.origin is not None:
            os.environ.setdefault("KERAS_BACKEND", name)
