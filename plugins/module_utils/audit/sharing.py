"""Writes a file that several clusters of one run may all name, so that none overwrites another's findings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ..core.files import PUBLIC, locked, write_atomically


def write_shared(
    path: Path, text: str, cluster: str | None, clusters: Sequence[str], merge: Callable[[Mapping[str, str]], str]
) -> bool:
    """Keeps each cluster's part in a hidden folder, and merges those of this run. Returns whether the file changed."""
    with locked(path.parent):
        if cluster in clusters and len(clusters) > 1:
            parts = {name: path.with_name(f".{path.name}.parts") / quote(name, safe="") for name in clusters}
            write_atomically(parts[str(cluster)], text.encode(), PUBLIC)
            texts = {name: part.read_text() for name, part in parts.items() if part.exists()}
            text = merge(texts) if len(texts) > 1 else text
        is_changed = not path.is_file() or path.read_bytes() != text.encode()
        write_atomically(path, text.encode(), PUBLIC)
    return is_changed
