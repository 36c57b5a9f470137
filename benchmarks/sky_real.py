"""Score the real and the degraded frames, and solve-field beside them: `python -m benchmarks.sky_real --shared DIR`.

With `--peer`, Debian's Astrometry.net solves every frame blind, which takes about ten minutes. Its answers and the
degraded frames are kept in `--keep FOLDER`, and reused.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--peer", action="store_true")
    args = parser.parse_args()
    sky = args.shared / "data/sky"

    def tool(name: str, *arguments: object) -> str:
        command = [sys.executable, str(args.shared / "bin" / name), *map(str, arguments)]
        return subprocess.check_output(command, text=True)

    def score(title: str, *arguments: object) -> None:
        print(f"{title}: {tool('score-sky', *arguments, '--command', f'{sys.executable} -m edge_retrieval')}", end="")

    with tempfile.TemporaryDirectory() as scratch:
        degraded, peer = (args.keep or Path(scratch)) / "degraded", (args.keep or Path(scratch)) / "solve-field.jsonl"
        score("sky", sky)
        score("sky, --memory 128", sky, "--flags=--memory 128")
        if not (degraded / "truth.json").exists():
            tool("degrade-sky", sky, degraded)
        score("degraded", degraded)
        if args.peer:
            if not peer.exists():
                peer.write_text(tool("peer-solve-field", *sorted((sky / "images").iterdir())))
            score("solve-field", sky, "--results", peer)
            score("a process per frame", sky, "--each", "--against", peer)


if __name__ == "__main__":
    main()
