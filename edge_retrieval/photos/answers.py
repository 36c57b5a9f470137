"""What the photo engine says of a picture. Pixels are those of the full-size picture, as a viewer shows it."""

from dataclasses import dataclass

from edge_retrieval.answers import NoMatch

Point = tuple[float, float]
Row = tuple[float, float, float]


@dataclass(frozen=True)
class Match:
    """One verified object."""

    item: str
    reference: str
    inliers: int  # features that fit the pose
    confidence: float
    homography: tuple[Row, Row, Row]  # from pixels of the original reference to pixels of the query
    outline: tuple[Point, Point, Point, Point]  # the reference's corners, clockwise from its top left
    reference_size: tuple[int, int]  # width and height of the original


@dataclass(frozen=True)
class Guess:
    """A reference that may be in the picture, and was not verified to be."""

    item: str
    reference: str


@dataclass(frozen=True)
class Ambiguity:
    """An object that is one of several look-alikes, which this picture cannot tell apart."""

    candidates: tuple[Guess, ...]
    outline: tuple[Point, Point, Point, Point]


@dataclass(frozen=True)
class Recognition:
    matches: tuple[Match, ...]  # best first, never empty
    ambiguous: tuple[Ambiguity, ...] = ()


@dataclass(frozen=True)
class Unrecognised(NoMatch):
    similar: tuple[Guess, ...] = ()
    ambiguous: tuple[Ambiguity, ...] = ()

    @classmethod
    def between(cls, ambiguous: tuple[Ambiguity, ...]) -> "Unrecognised":
        candidates = ambiguous[0].candidates
        names = " or ".join(guess.item for guess in candidates)
        return cls(f"it is {names}, and this picture does not tell them apart", candidates, ambiguous)
