"""Turn the installed package into a PyInstaller folder that holds only what a command can load."""

import shutil
from pathlib import Path

from firmware_tools.machines import NativeMachine
from firmware_tools.stripping import strip_libraries
from firmware_tools.wheel import Environment

DEVICE_FILES = Path(__file__).parent / "device"

# Reached by PyInstaller's analysis through optional imports, but never loaded.
UNUSED_MODULES = [
    *("setuptools", "pkg_resources", "distutils", "unittest", "doctest", "pdb", "pydoc", "pydoc_data", "tkinter"),
    *("curses", "readline", "sqlite3", "xmlrpc", "ftplib", "numpy.f2py", "numpy.testing"),
    *("PIL._avif", "PIL._imagingtk", "PIL._imagingcms", "PIL.ImageTk", "PIL.ImageQt"),
    *("_codecs_cn", "_codecs_hk", "_codecs_iso2022", "_codecs_jp", "_codecs_kr", "_codecs_tw", "_decimal"),
    *("edge_retrieval.native.pycc", "edge_retrieval.native.compiler", "edge_retrieval.models"),
]

# For a quick start: modules lie uncompressed, and the hook that imports the unused multiprocessing is dropped.
SPEC = """
analysis = Analysis([{entry!r}], hiddenimports={modules!r}, datas={data!r}, excludes={excludes!r}, noarchive=True)
scripts = [script for script in analysis.scripts if script[0] != "pyi_rth_multiprocessing"]
program = EXE(PYZ(analysis.pure), scripts, name="edge-retrieval", exclude_binaries=True)
COLLECT(program, analysis.binaries, analysis.datas, name="edge-retrieval")
"""


def freeze(machine: NativeMachine, environment: Environment, learned: bool) -> Path:
    """Returns the folder. onnxruntime and its network take a fifth of it, so they come only when `learned`."""
    package = environment.packages / "edge_retrieval"
    files = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    # The catalogue serves only to build sky packs, and the bundle has one ready.
    unused = [package / "models/sky/catalogue.npz", *([] if learned else [package / "models/learned"])]
    files = [path for path in files if not any(map(path.is_relative_to, unused))]
    # Commands and kernels are imported by name, which the analysis cannot follow. So are Pillow's plug-ins.
    modules = [_module_name(path, environment.packages) for path in files if path.suffix in (".py", ".so")]
    modules = [name for name in modules if not name.startswith(tuple(UNUSED_MODULES))]
    modules += [f"PIL.{name}ImagePlugin" for name in ("Jpeg", "Png", "Bmp", "WebP", "Tiff")]
    data = [
        (str(path), str(path.parent.relative_to(environment.packages)))
        for path in files
        if path.suffix not in (".py", ".so")
    ]
    entry, spec = shutil.copy(DEVICE_FILES / "entry.py", machine.work), machine.work / "edge-retrieval.spec"
    excludes = UNUSED_MODULES + ([] if learned else ["onnxruntime"])
    spec.write_text(SPEC.format(entry=str(entry), modules=modules, data=data, excludes=excludes))
    machine.run(environment.python, "-m", "PyInstaller", "--noconfirm", "--clean", "--log-level=WARN", spec)
    folder = machine.work / "dist/edge-retrieval"
    strip_libraries(folder)
    return folder


def _module_name(path: Path, packages: Path) -> str:
    parts = (*path.parent.relative_to(packages).parts, path.name.partition(".")[0])
    return ".".join(parts).removesuffix(".__init__")
