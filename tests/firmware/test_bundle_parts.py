import ctypes
import subprocess

import pytest

from edge_retrieval.errors import InputError
from firmware_tools.bundle import make_bundle, write_checksums
from firmware_tools.machines import NativeMachine
from firmware_tools.stripping import loadable_part

SOURCE = "static int table[] = {3, 5, 7}; static __thread int calls; int get(int n) { return table[n] + ++calls; }"


def test_a_stripped_library_is_smaller_and_still_runs(tmp_path):
    whole, cut = tmp_path / "whole.so", tmp_path / "cut.so"
    flags = ["-g3", "-shared", "-fPIC", "-Wl,-z,max-page-size=0x200000,-z,separate-code"]
    subprocess.run(["gcc", *flags, "-x", "c", "-", "-o", whole], input=SOURCE, text=True, check=True)
    cut.write_bytes(loadable_part(whole.read_bytes()))
    assert cut.stat().st_size < whole.stat().st_size / 10
    assert [ctypes.CDLL(str(cut)).get(n) for n in range(3)] == [4, 7, 10]


@pytest.mark.parametrize("is_earlier_bundle", [False, True])
def test_a_folder_with_the_users_files_is_never_replaced(tmp_path, is_earlier_bundle):
    (output := tmp_path / "out").mkdir()
    if is_earlier_bundle:
        (output / "ARCH").write_text("x86_64")
        write_checksums(output)
    (output / "mine.pack").write_text("mine")
    with pytest.raises(InputError, match="holds mine.pack"):
        make_bundle(NativeMachine(tmp_path), output, [], learned=False)
    assert (output / "mine.pack").read_text() == "mine"
