"""Does `confidence` mean what it says? Fit it on simulated photographs, and test it on real ones.

The fit uses only the training pictures. Half of them are references; the queries show those, the other half, and
siblings that share a part with a reference. Every query gives its best sighting, accepted or not.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.photos_sets import CORE, HARD, linked_references, queries
from edge_retrieval.images import Source, open_picture
from edge_retrieval.native import Array
from edge_retrieval.photos import evidence, simulation
from edge_retrieval.photos.building import build
from edge_retrieval.photos.finder import Finder
from edge_retrieval.photos.passes import Search, passes_for
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.verification import Target

FRAME = (640, 480)
REFERENCES = 150
# Far below the edge, sightings are all wrong and say nothing of the curve near it.
LEAST_EVIDENCE = -1.5
BINS = (0, 0.1, 0.5, 0.8, 0.9, 0.99, 0.999, 1.0)
Case = tuple[Source, set[str], set[str]]  # a query, the items in it, and those that are neither right nor wrong


def simulated_cases(training: list[Path], count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)

    def read(number: int) -> Array:
        return open_picture(training[number]).fitted(480, colour=True).pixels.copy()

    for n in range(count):
        known, stranger, backdrop = rng.integers(
            (0, REFERENCES, REFERENCES), (REFERENCES, *[len(training)] * 2)
        ).tolist()
        picture, other = read(known), read(stranger)
        other = cv2.resize(other, picture.shape[1::-1])
        # Of eight queries, six are known and partly hidden, one is a stranger, and one is a sibling.
        kept = {6: 0.0, 7: rng.uniform(0.1, 0.35)}.get(n % 8, rng.uniform(0.6, 1))
        rows = int(kept * len(picture))
        picture[rows:] = other[rows:]
        view = simulation.random_view(picture.shape[1::-1], FRAME, rng, rng.uniform(0, 72), 10 ** rng.uniform(-1.6, 0))
        photo = simulation.paste(picture, view, cv2.resize(read(backdrop), FRAME))
        yield simulation.spoil(photo, rng, rng.uniform(1, 2.4)), {training[known].stem} if n % 8 < 6 else set(), set()


def outcomes(folder: Path, cases: Iterator[Case]) -> Array:
    """Rows (evidence, whether right)."""
    build(folder, pack := folder.with_suffix(".pack"))
    finder, rows = Finder(pack), []
    for source, present, neutral in cases:
        search = Search(
            finder.pack, finder.index, lambda n: Target.load(finder.pack, n), Scene(open_picture(source)), ()
        )
        for effort in passes_for(finder.pack, thorough=False):
            search.run(effort)
            if search.is_settled(effort):
                break
        seen = [claim.best for claim in search.claims if not claim.equals] or search.sightings
        named = [(each.evidence, finder.pack.reference(each.pose.reference).item) for each in seen]
        best, item = max((each for each in named if each[1] not in neutral), default=(-np.inf, ""))
        rows += [(best, item in present)] if best > LEAST_EVIDENCE else []
    return np.array(rows, float)


def fit_logistic(rows: Array) -> Array:
    terms, weights = np.column_stack([np.ones(len(rows)), rows[:, 0]]), np.zeros(2)
    for _ in range(25):
        chance = 1 / (1 + np.exp(-terms @ weights))
        weights += np.linalg.solve(terms.T * (chance * (1 - chance)) @ terms, terms.T @ (rows[:, 1] - chance))
    return weights


def print_table(title: str, rows: Array) -> None:
    stated = np.array([evidence.confidence(value) for value in rows[:, 0]])
    print(f"\n{title}\n| Confidence | Sightings | Mean stated | Right |\n| --- | --- | --- | --- |")
    for low, high in itertools.pairwise(BINS):
        if (inside := (stated > low) & (stated <= high)).any():
            print(f"| {low} to {high} | {inside.sum()} | {stated[inside].mean():.1%} | {rows[inside, 1].mean():.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--queries", type=int, default=800, help="simulated ones")
    args = parser.parse_args()
    training = sorted((args.shared / "data/photos/training").resolve().iterdir())
    training = [training[n] for n in np.random.default_rng(0).permutation(len(training))]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "simulated")).mkdir()
        for path in training[:REFERENCES]:
            (folder / path.name).symlink_to(path)
        simulated = outcomes(folder, simulated_cases(training, args.queries))
        real = [
            outcomes(linked_references(args.shared, sets, Path(scratch, sets[0])), iter(queries(args.shared, sets)))
            for sets in (CORE, HARD)
        ]
    print("LOG_ODDS_AT_ZERO, LOG_ODDS_SLOPE = {:.1f}, {:.1f}".format(*fit_logistic(simulated)))
    print_table("Simulated, with the constants now in evidence.py", simulated)
    print_table("Real: core and hard", np.concatenate(real))


if __name__ == "__main__":
    main()
