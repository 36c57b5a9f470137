"""The two things that pyproject.toml cannot say: compile the kernels, and install models/ inside the package."""

import sys
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))

from edge_retrieval.native import compiler


class CompileKernels(build_ext):
    def run(self) -> None:
        folder, wanted = Path(self.get_ext_fullpath(self.extensions[0].name)).parent, compiler.extensions()
        # The build folder outlives a kernel file that has been renamed or removed.
        for built in set(folder.glob("*.so")) - {extension.path(folder) for extension in wanted}:
            built.unlink()
        compiler.compile_stale(wanted, folder)


folders = {"exclude": ["*__pycache__"]}
setup(
    packages=[
        *find_namespace_packages(include=["edge_retrieval*"], **folders),
        "edge_retrieval.models",
        *(f"edge_retrieval.models.{name}" for name in find_namespace_packages("models", **folders)),
    ],
    package_dir={"edge_retrieval": "edge_retrieval", "edge_retrieval.models": "models"},
    ext_modules=[Extension(f"edge_retrieval.native.{each.name}", sources=[]) for each in compiler.extensions()],
    cmdclass={"build_ext": CompileKernels},
)
