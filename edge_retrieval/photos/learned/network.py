"""An image network in an ONNX file. onnxruntime is imported when the first picture is embedded, and not before."""

import functools
import hashlib
import importlib.util
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.model_files import MODELS
from edge_retrieval.native import Array
from edge_retrieval.storage.memory import MB, Budget, return_freed_memory

DEFAULT_MODEL = MODELS / "learned" / "dinov2-small.onnx"
# The ImageNet statistics that nearly every image network expects its input to be scaled by.
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
# The input size of a network that takes any.
USUAL_SIDE = 224
LEAST_OUTPUTS, MOST_OUTPUTS = 64, 2048
# What onnxruntime takes, and the copies of the weights that it holds while it loads them.
RUNTIME_BYTES, WEIGHT_COPIES = 43 * MB, 2


class Network:
    """From (1, 3, height, width) floats to a vector, a map of vectors, or tokens that are led by a summary."""

    def __init__(self, path: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InputError(f"{path}: {'is not a file' if self.path.exists() else 'No such file or directory'}")
        if importlib.util.find_spec("onnxruntime") is None:
            raise InputError(f"{path}: needs onnxruntime, which is not installed")
        self._session: Any = None

    def __reduce__(self) -> tuple[type["Network"], tuple[Path]]:
        """A worker process opens its own session."""
        return Network, (self.path,)

    @functools.cached_property
    def sha256(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None

    def load(self, budget: Budget) -> None:
        if self._session:
            return
        return_freed_memory()
        budget.require(RUNTIME_BYTES + WEIGHT_COPIES * self.path.stat().st_size, f"{self.path}: loading the network")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        # Its own log would repeat, over several lines, the error that is reported here.
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise self._unusable(error) from None
        if [len(each.shape) for each in session.get_inputs()] != [4]:
            raise self._unusable("it should take one input, of shape (1, 3, height, width)")
        self._session = session
        return_freed_memory()

    def embed(self, rgb: Array, budget: Budget) -> Array:
        """A unit vector for the whole picture, squeezed to the network's shape."""
        self.load(budget)
        (entry,) = self._session.get_inputs()
        height, width = (side if isinstance(side, int) else USUAL_SIDE for side in entry.shape[2:])
        pixels = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)
        batch = ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
        try:
            output = np.asarray(self._session.run(None, {entry.name: batch})[0][0], np.float32)
        except Exception as error:
            raise self._unusable(error) from None
        vector = output.mean(axis=(1, 2)) if output.ndim == 3 else output[0] if output.ndim == 2 else output.ravel()
        if not LEAST_OUTPUTS <= len(vector) <= MOST_OUTPUTS or not np.isfinite(vector).all():
            raise self._unusable(f"it should give {LEAST_OUTPUTS} to {MOST_OUTPUTS:,} finite numbers for a picture")
        return vector / max(float(np.linalg.norm(vector)), 1e-12)

    def _unusable(self, why: object) -> InputError:
        return InputError(f"{self.path}: is not a usable ONNX image network: {' '.join(str(why).split())}")
