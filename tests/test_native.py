import os
import subprocess
import sys

import numpy as np
import pytest

from edge_retrieval import native
from edge_retrieval.native import F32_2D, compiler, kernel


@kernel
def not_compiled(count: int, values: F32_2D) -> None:
    """Only the checks before the call are tested."""


@pytest.mark.parametrize(
    "values", [np.zeros((4, 4)), np.zeros(4, np.float32), np.zeros((4, 4), np.float32)[:, ::2], np.zeros((4, 4), ">f4")]
)
def test_an_array_that_compiled_code_would_misread_is_refused(values):
    with pytest.raises(TypeError, match="argument 2 of not_compiled must be a contiguous 2-D float32"):
        not_compiled(1, values)


def test_the_kernels_under_test_were_compiled_from_this_source():
    extensions = [each for each in compiler.extensions() if each.target == native.best_target()]
    assert extensions
    assert [each.module for each in extensions if each.is_stale(compiler.NATIVE)] == [], "run `make install`"


@pytest.mark.skipif(len(native.TARGETS) < 2, reason="this processor has one target")
def test_a_processor_without_avx_gets_the_plainer_kernels():
    ask = [sys.executable, "-c", "from edge_retrieval.native import best_target; print(best_target())"]
    answer = subprocess.check_output(ask, env=os.environ | {"NPY_DISABLE_CPU_FEATURES": "X86_V3"}, text=True)
    assert answer.strip() == "x86-64-v2"
