"""The photo engine's answers with their guide, as JSON and as text."""

from collections.abc import Mapping
from typing import Any

from edge_retrieval.answers import NoMatch
from edge_retrieval.guide.entries import Entry, Label
from edge_retrieval.guide.finder import GuidedMatch
from edge_retrieval.guide.geography import Position, compass_point
from edge_retrieval.guide.stored import Neighbour
from edge_retrieval.guide.viewpoint import Viewpoint
from edge_retrieval.photos.answers import Match, Recognition
from edge_retrieval.reports import photos

NEARBY_IN_TEXT = 3


def as_json(answer: Recognition | NoMatch) -> dict[str, Any]:
    fields = photos.as_json(answer)
    if isinstance(answer, Recognition):
        fields["matches"] = [match_json(match) for match in answer.matches]
    return fields


def match_json(match: Match) -> dict[str, Any]:
    fields = photos.match_json(match)
    if isinstance(match, GuidedMatch):
        fields |= entry_json(match) | _present(
            labels=[label_json(label) for label in match.labels],
            viewpoint=match.viewpoint and _viewpoint_json(match.viewpoint),
            nearby=[neighbour_json(each) for each in match.nearby],
        )
    return fields


def entry_json(entry: Entry | GuidedMatch) -> dict[str, Any]:
    """Only the fields that the guide has."""
    text = _present(title=entry.title, description=entry.description, url=entry.url, width_m=entry.width_m)
    return text | (entry.position._asdict() if entry.position else {})


def label_json(label: Label) -> dict[str, Any]:
    return {"text": label.text, "x": round(label.x, 2), "y": round(label.y, 2)}


def neighbour_json(neighbour: Neighbour) -> dict[str, Any]:
    bearing = neighbour.bearing_deg
    return {
        "item": neighbour.item,
        **_present(title=neighbour.title),
        **neighbour.position._asdict(),
        "distance_m": round(neighbour.distance_m, 1),
        "bearing_deg": None if bearing is None else round(bearing, 1) % 360,
    }


def _viewpoint_json(viewpoint: Viewpoint) -> dict[str, Any]:
    return {
        "distance_m": float(f"{viewpoint.distance_m:.3g}"),
        "angle_deg": round(viewpoint.angle_deg, 1),
        "right_deg": round(viewpoint.right_deg, 1),
        "above_deg": round(viewpoint.above_deg, 1),
        "lens_assumed": viewpoint.lens_assumed,
    }


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def as_text(answer: Recognition | NoMatch) -> str:
    matches = answer.matches if isinstance(answer, Recognition) else ()
    lines, told = [photos.as_text(answer)], set()
    for match in matches:
        if isinstance(match, GuidedMatch) and match.item not in told and (rows := _guide_rows(match)):
            told.add(match.item)
            lines += [f"  {match.item}:"] * (len(matches) > 1) + [f"  {name:8} {text}" for name, text in rows.items()]
    return "\n".join(lines)


def _guide_rows(match: GuidedMatch) -> dict[str, str]:
    return _present(
        title=" ".join(match.title.split()),
        about=" ".join(match.description.split()),
        link=match.url,
        labels="; ".join(" ".join(label.text.split()) for label in match.labels),
        at=match.position and _position_text(match.position),
        seen=match.viewpoint and _viewpoint_text(match.viewpoint),
        nearby="; ".join(map(_neighbour_text, match.nearby[:NEARBY_IN_TEXT])),
    )


def _position_text(position: Position) -> str:
    return f"{position.latitude:.5f}, {position.longitude:.5f}"


def _viewpoint_text(viewpoint: Viewpoint) -> str:
    lens = " (taking the lens for a phone's)" * viewpoint.lens_assumed
    return f"from about {_distance_text(viewpoint.distance_m)}, {viewpoint.angle_deg:.0f} deg off straight on{lens}"


def _neighbour_text(neighbour: Neighbour) -> str:
    name = " ".join(neighbour.title.split()) or neighbour.item
    if neighbour.bearing_deg is None:
        return f"{name}, at the same place"
    return f"{name}, {_distance_text(neighbour.distance_m)} {compass_point(neighbour.bearing_deg)}"


def _distance_text(metres: float) -> str:
    rounded = float(f"{metres:.2g}")
    return f"{rounded / 1000:g} km" if rounded >= 1000 else f"{rounded:g} m"


def summary_text(entries: Mapping[str, Entry]) -> str:
    """What a guide holds. A column that was misspelt, and so passed over, shows here as missing."""
    counts = {
        "title": sum(bool(entry.title) for entry in entries.values()),
        "description": sum(bool(entry.description) for entry in entries.values()),
        "position": sum(bool(entry.position) for entry in entries.values()),
        "link": sum(bool(entry.url) for entry in entries.values()),
        "width": sum(bool(entry.width_m) for entry in entries.values()),
        "label": sum(len(entry.labels) for entry in entries.values()),
    }
    return f"guide: {', '.join(counted(n, noun) for noun, n in counts.items())}" if entries else "no guide"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
