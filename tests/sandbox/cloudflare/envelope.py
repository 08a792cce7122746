"""The shape that all of Cloudflare's answers share."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ..faulty_http import Answer

Json = dict[str, Any]
_JSON = {"Content-Type": "application/json"}


class RefusedError(Exception):
    """With the HTTP status, the code and a message."""


@dataclass
class Page:
    rows: Sequence[Json]
    info: Json


def page(rows: Sequence[Json], query: Mapping[str, str], *, default: int, most: int, counts_pages: bool = True) -> Page:
    number, size = int(query.get("page", 1)), int(query.get("per_page", default))
    if size > most:
        raise RefusedError(400, 1004, "per_page is too large")
    shown = rows[(number - 1) * size : number * size]
    info = {"page": number, "per_page": size, "count": len(shown), "total_count": len(rows)}
    return Page(shown, {**info, "total_pages": -(-len(rows) // size)} if counts_pages else info)


def success(result: object) -> Answer:
    body = {"result": result.rows, "result_info": result.info} if isinstance(result, Page) else {"result": result}
    return 200, json.dumps({"success": True, "errors": [], "messages": [], **body}).encode(), _JSON


def failure(status: int, code: int, message: str = "refused", **headers: object) -> Answer:
    body = {"success": False, "errors": [{"code": code, "message": message}], "messages": [], "result": None}
    return status, json.dumps(body).encode(), {**_JSON, **headers}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"
