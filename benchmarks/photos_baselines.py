"""What one would use instead: OpenCV's SIFT, OpenCV's ORB, and COLMAP's vocabulary tree.

All three shortlist ten references and verify them alike, by a ratio test and MAGSAC with at least 12 inliers.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.photos_sets import grey_at_640
from edge_retrieval.native import Array

SHORTLIST, RATIO, LEAST_INLIERS = 10, 0.8, 12
COLMAP_WORDS = 4096
Features = tuple[Array, Array]  # rows (x, y, scale, angle), and uint8 descriptors
References = Sequence[tuple[str, Path]]


def describe(path: Path, kind: str) -> Features:
    """SIFT comes as RootSIFT in bytes, as COLMAP keeps it, with a threshold low enough for dim photos."""
    detector = (
        cv2.SIFT.create(2000, contrastThreshold=0.005) if kind == "sift" else cv2.ORB.create(1000, fastThreshold=5)
    )
    points, codes = detector.detectAndCompute(grey_at_640(path), None)
    if kind == "sift":
        codes = (512 * np.sqrt(codes / codes.sum(axis=1, keepdims=True))).clip(0, 255)
    return np.array([(*p.pt, p.size / 2, np.radians(p.angle)) for p in points], np.float32), codes.astype(np.uint8)


def cached(path: Path, kind: str, work: Path) -> Features:
    file = work / kind / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.npz"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        np.savez(file, *describe(path, kind))
    with np.load(file) as arrays:
        return arrays["arr_0"], arrays["arr_1"]


def inliers(reference: Features, query: Features, kind: str) -> int:
    # One matrix product is several times faster than OpenCV's matcher. Bits as 0 and 1 give the Hamming distance.
    theirs, ours = (
        (c if kind == "sift" else np.unpackbits(c, axis=1)).astype(np.float32) for _, c in (reference, query)
    )
    gaps, rows = -2 * ours @ theirs.T, np.arange(len(ours))
    gaps += (theirs**2).sum(axis=1)
    nearest, own = gaps.argmin(axis=1), (ours**2).sum(axis=1)
    best = gaps[rows, nearest] + own
    gaps[rows, nearest] = np.inf
    is_distinct = best < (RATIO**2 if kind == "sift" else RATIO) * (gaps.min(axis=1) + own)
    kept = dict(zip(nearest[is_distinct].tolist(), rows[is_distinct].tolist(), strict=True))
    if len(kept) < LEAST_INLIERS:
        return 0
    there, here = reference[0][list(kept), :2], query[0][list(kept.values()), :2]
    homography, mask = cv2.findHomography(there, here, cv2.USAC_MAGSAC, 4.0)
    return 0 if homography is None else len(np.unique(here[mask.ravel() > 0].round(), axis=0))


def verified(shortlist: Sequence[tuple[str, Features]], query: Features, kind: str) -> list[str]:
    counts = sorted(((inliers(features, query, kind), item) for item, features in shortlist), reverse=True)
    return [item for count, item in counts if count >= LEAST_INLIERS]


def flann(kind: str, references: References, queries: Sequence[Path], work: Path) -> Iterator[list[str]]:
    """One index over all descriptors: a forest of KD-trees for SIFT, LSH for ORB."""
    features = [cached(path, kind, work) for _, path in references]
    owners = np.repeat(np.arange(len(features)), [len(points) for points, _ in features])
    dtype = np.float32 if kind == "sift" else np.uint8
    forest: dict[str, Any] = {"algorithm": 1, "trees": 4}
    hashing: dict[str, Any] = {"algorithm": 6, "table_number": 8, "key_size": 20, "multi_probe_level": 1}
    index = cv2.flann.Index(
        np.vstack([codes for _, codes in features], dtype=dtype), forest if kind == "sift" else hashing
    )

    def answer(path: Path) -> list[str]:
        query = describe(path, kind)
        nearest, distances = index.knnSearch(query[1].astype(dtype), 4, params={"checks": 32})
        full = (nearest >= 0).all(axis=1)
        votes = np.bincount(
            owners[nearest[full].astype(int)].ravel(), (distances[full, -1:] - distances[full]).ravel(), len(features)
        )
        return verified([(references[n][0], features[n]) for n in np.argsort(-votes)[:SHORTLIST]], query, kind)

    return map(answer, queries)


def colmap(
    references: References, queries: Sequence[Path], work: Path, training: Sequence[Path]
) -> Iterator[list[str]]:
    """Its retrieval, with Hamming embedding, over OpenCV's SIFT and a tree trained on our own training pictures.

    pycolmap returns results only through its pair generator, which indexes the queries too; those are passed over.
    """
    import pycolmap

    sift, tree, file = pycolmap.FeatureExtractorType.SIFT, work / "colmap-tree.bin", work / "colmap.db"
    if not tree.exists():
        index = pycolmap.VisualIndex.create(128, 64)
        codes = np.vstack([describe(path, "sift")[1][:1000] for path in training[::4]], dtype=np.float32)
        options = pycolmap.VisualIndex.BuildOptions(num_visual_words=COLMAP_WORDS, num_iterations=8, num_rounds=1)
        index.build(options, pycolmap.FeatureDescriptorsFloat(sift, codes))
        index.write(tree)
    file.unlink(missing_ok=True)
    database = pycolmap.Database.open(file)
    camera = database.write_camera(
        pycolmap.Camera(model="SIMPLE_PINHOLE", width=640, height=640, params=[640, 320, 320])
    )
    for number, path in enumerate([*(path for _, path in references), *queries]):
        image = database.write_image(pycolmap.Image(name=str(number), camera_id=camera))
        points, codes = cached(path, "sift", work)
        database.write_keypoints(image, points)
        database.write_descriptors(image, pycolmap.FeatureDescriptors(sift, codes))
    pairing = pycolmap.VocabTreePairingOptions(num_images=SHORTLIST + len(queries), vocab_tree_path=tree, num_threads=1)
    first = len(references) + 1
    generator = pycolmap.VocabTreePairGenerator(pairing, database, range(first, first + len(queries)))

    def answer(path: Path) -> list[str]:
        found = [references[image - 1] for _, image in generator.next() if image < first][:SHORTLIST]
        return verified([(item, cached(each, "sift", work)) for item, each in found], describe(path, "sift"), "sift")

    return map(answer, queries)


def baselines(training: Sequence[Path]) -> dict[str, Callable[[References, Sequence[Path], Path], Iterator[list[str]]]]:
    """Each builds its index when called, and then answers a query at each step."""
    return {
        "OpenCV SIFT": functools.partial(flann, "sift"),
        "OpenCV ORB": functools.partial(flann, "orb"),
        "pycolmap": functools.partial(colmap, training=training),
    }
