"""The form that every nova POST carries: a JSON object named `request-json`, and perhaps a file beside it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from typing import Any
from urllib.parse import parse_qs

from edge_retrieval.errors import InputError

JSON_FIELD, FILE_FIELD = "request-json", "file"
# Room for a list of 40,000 stars.
MAX_JSON_BYTES = 2 << 20
MAX_PARTS = 16
MAX_PART_HEADER_BYTES = 8192
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Form:
    options: dict[str, Any]
    # A view into the request's body, which may be as large as the rest of the process.
    file: memoryview | None = None
    filename: str = "upload"


def parse_form(content_type: str, body: bytes) -> Form:
    header = Message()
    header["Content-Type"] = content_type
    if header.get_content_maintype() != "multipart":
        return Form(_options(_url_encoded(_within_limit(memoryview(body)))))
    boundary = (header.get_boundary() or "").encode(errors="replace")
    parts = {
        part.get_param("name", header="Content-Disposition"): (part, data) for part, data in _parts(body, boundary)
    }
    options = _options(_within_limit(parts[JSON_FIELD][1]) if JSON_FIELD in parts else "")
    if FILE_FIELD not in parts:
        return Form(options)
    part, data = parts[FILE_FIELD]
    # Clients send the whole path that the file has on their machine.
    return Form(options, data, re.split(r"[/\\]", part.get_filename() or "")[-1][-MAX_NAME_LENGTH:] or "upload")


def _within_limit(data: memoryview) -> str:
    if len(data) > MAX_JSON_BYTES:
        raise InputError(f"{JSON_FIELD} is over {MAX_JSON_BYTES >> 20} MB; the brightest few hundred stars are enough")
    return str(data, "utf-8", "replace")


def _url_encoded(text: str) -> str:
    # Ekos does not escape its JSON.
    if text.startswith(f"{JSON_FIELD}={{"):
        return text.partition("=")[2]
    return parse_qs(text).get(JSON_FIELD, [""])[0]


def _options(text: str) -> dict[str, Any]:
    if not text:
        raise InputError(f"no json: the form has no field {JSON_FIELD}")
    try:
        options = json.loads(text)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise InputError(f"failed to parse JSON: {JSON_FIELD} must hold one object")
    return options


def _parts(body: bytes, boundary: bytes) -> Iterator[tuple[Message, memoryview]]:
    """Tornado's parser would copy the file, and refuse the bare line feeds of Astrometry.net's own client."""
    mark, view = b"--" + boundary, memoryview(body)
    at = body.find(mark) if boundary else -1
    for _ in range(MAX_PARTS):
        start = at + len(mark)
        if at < 0 or body.startswith(b"--", start):
            return
        newline = b"\r\n" if body.startswith(b"\r\n", start) else b"\n"
        gap = re.compile(rb"\r?\n\r?\n").search(body, start, start + MAX_PART_HEADER_BYTES)
        end = body.find(newline + mark, gap.end()) if gap else -1
        if not gap or end < 0:
            raise InputError("the multipart form is cut short")
        yield BytesHeaderParser().parsebytes(body[start : gap.start()].lstrip()), view[gap.end() : end]
        at = end + len(newline)
    raise InputError(f"the form has over {MAX_PARTS} parts")
