"""The photo engine's answers and build reports, as JSON and as text."""

import dataclasses
from typing import TYPE_CHECKING, Any

from edge_retrieval.answers import NoMatch
from edge_retrieval.photos.answers import Ambiguity, Match, Point, Recognition, Unrecognised

if TYPE_CHECKING:
    from edge_retrieval.photos.building import BuildReport

# Of each kind of advice, this many lines are printed unless all are asked for.
ADVICE_LINES = 10


def as_json(answer: Recognition | NoMatch) -> dict[str, Any]:
    fields: dict[str, Any]
    if isinstance(answer, Recognition):
        fields = {"found": True, "matches": [match_json(match) for match in answer.matches]}
    else:
        fields = {"found": False, "reason": answer.reason, "matches": []}
    if isinstance(answer, Unrecognised) and answer.similar:
        fields["similar"] = [dataclasses.asdict(guess) for guess in answer.similar]
    if isinstance(answer, Recognition | Unrecognised) and answer.ambiguous:
        fields["ambiguous"] = [_ambiguity_json(each) for each in answer.ambiguous]
    return fields


def match_json(match: Match) -> dict[str, Any]:
    return {
        "item": match.item,
        "reference": match.reference,
        "inliers": match.inliers,
        "confidence": round(match.confidence, 4),
        "homography": [list(row) for row in match.homography],
        "outline": _rounded(match.outline),
        "reference_size": list(match.reference_size),
    }


def _ambiguity_json(ambiguity: Ambiguity) -> dict[str, Any]:
    candidates = [dataclasses.asdict(guess) for guess in ambiguity.candidates]
    return {"candidates": candidates, "outline": _rounded(ambiguity.outline)}


def _rounded(points: tuple[Point, ...]) -> list[list[float]]:
    return [[round(x, 2), round(y, 2)] for x, y in points]


def as_text(answer: Recognition | NoMatch) -> str:
    if isinstance(answer, NoMatch):
        guesses = answer.similar if isinstance(answer, Unrecognised) and not answer.ambiguous else ()
        hint = f"\n  unverified guesses: {', '.join(guess.item for guess in guesses)}" if guesses else ""
        return f"no match: {answer.reason}{hint}"
    lines = [
        f"{m.item} {_place(m.outline)}, confidence {m.confidence:.3f}, {m.inliers} inliers" for m in answer.matches
    ]
    for each in answer.ambiguous:
        lines.append(
            f"{' or '.join(guess.item for guess in each.candidates)} {_place(each.outline)}: cannot tell which"
        )
    return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} objects", *lines])


def _place(outline: tuple[Point, ...]) -> str:
    x, y = (sum(values) / len(values) for values in zip(*outline, strict=True))
    return f"at ({x:.0f}, {y:.0f})"


def build_json(report: "BuildReport") -> dict[str, Any]:
    return dataclasses.asdict(report) | {
        "pack": str(report.pack),
        "weak": [{"reference": name, "why": why} for name, why in report.weak],
    }


def build_lines(report: "BuildReport") -> list[str]:
    lines = []
    for kind in (
        [f"already in the pack: {name}" for name in report.skipped],
        [f"hard to recognise: {name}: {why}" for name, why in report.weak],
        [f"near duplicates: {first} and {second}" for first, second in report.near_duplicates],
    ):
        more = len(kind) - ADVICE_LINES
        lines += kind[:ADVICE_LINES] + ([f"... and {more:,} more; --json lists all"] if more > 0 else [])
    if report.outgrown:
        lines.append("the pack has outgrown its settings; built anew, it would be smaller and faster")
    is_edit = report.added != report.references or report.removed
    change = f" ({report.removed:,} removed)" if report.removed else f" ({report.added:,} added)" if is_edit else ""
    contents = f"{_count(report.items, 'item')}, {_count(report.references, 'picture')}{change}"
    return [*lines, f"{report.pack}: {contents}, {report.size / 1e6:,.2f} MB"]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
