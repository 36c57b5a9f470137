"""Turn one kernel file into one extension. This is the only module that imports numba; compiler.py runs it."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import numba
from numba.extending import intrinsic
from numba.pycc import CC

from edge_retrieval import native

SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean, None: numba.void}


def _popcount(_context: Any, word: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return context.cast(builder, builder.ctpop(args[0]), word, numba.int64)

    return numba.int64(word), emit


def numba_type(annotation: Any) -> Any:
    if array := native.array_type(annotation):
        return numba.types.Array(numba.from_dtype(array[0]), array[1], "C")
    if parts := get_args(annotation):
        return numba.types.Tuple([numba_type(part) for part in parts])
    return SCALARS[annotation]


def swap_in_compiled_functions() -> None:
    """In every loaded kernel file, replace the marked functions by numba's, so that kernels can call them."""
    compiled = {native.popcount: intrinsic(_popcount)}
    jit = numba.njit(fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
    for module in [module for name, module in sys.modules.items() if name.endswith("_kernels")]:
        for name, value in vars(module).items():
            if value is native.popcount or hasattr(value, "native_role"):
                if value not in compiled:
                    compiled[value] = jit(inspect.unwrap(value))
                setattr(module, name, compiled[value])


def forwarder(function: Any, name: str, count: int) -> Callable[..., Any]:
    """pycc gives an exported function no fast maths, and so no vectorised sums: export one that only calls it."""
    args = ", ".join(f"a{place}" for place in range(count))
    scope = {"function": function, "__name__": __name__}
    exec(f"def {name}({args}): return function({args})", scope)
    return scope[name]


def compile_module(module_name: str, target: str, stamp: str, output: Path) -> None:
    module = importlib.import_module(module_name)
    exported = {
        name: inspect.signature(value)
        for name, value in vars(module).items()
        if getattr(value, "native_role", None) == "kernel" and value.__module__ == module_name
    }
    swap_in_compiled_functions()
    cc = CC(native.extension_name(module_name, target))
    cc.target_cpu, cc.output_dir, cc.output_file = target, str(output.parent), output.name
    for name, signature in exported.items():
        parameters = [numba_type(parameter.annotation) for parameter in signature.parameters.values()]
        export = cc.export(name, numba_type(signature.return_annotation)(*parameters))
        export(forwarder(getattr(module, name), name, len(parameters)))
    cc.export(stamp, numba.void())(lambda: None)
    cc.compile()


if __name__ == "__main__":
    compile_module(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
