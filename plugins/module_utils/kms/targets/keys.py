"""Turns the values that were read into a target's keys: decoded, split, renamed, joined and rendered. It is pure."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...core import exact_json
from ...core.errors import KeelsonError
from ...core.outcomes import Ref
from ...core.text import listed, quoted
from ..declare.registry import PULL_SECRET_KEY
from ..declare.rewrites import Rewrite
from ..declare.sources import Input, KeyMapping
from ..stores.base import MAX_KEYS, Fetched, is_secret_key
from ..templates.template import render

_BASE64_SUFFIX = ".b64"


def join_inputs(inputs: Sequence[Input], reads: Sequence[Fetched]) -> Fetched:
    """Returns the values of all paths together. Two paths may give one name only if the later one overrides."""
    values: dict[str, bytes] = {}
    paths: dict[str, str] = {}
    for one, read in zip(inputs, reads):
        whole = _split_json(_decode_b64(read) if one.decodes_b64 else read, one.split_json)
        own = _rewrite(_rename(whole, one.rename), one.rewrites)
        if not one.overrides and (twice := sorted(values.keys() & own.values.keys())):
            raise KeelsonError(
                f"Both {quoted(paths[twice[0]])} and {quoted(one.scope.path)} give {quoted(twice[0])}. "
                "Use `keys` or `rename` on one of them, or set `override` on the later."
            )
        values.update(own.values)
        paths.update(own.paths)
    return Fetched(values, paths, {path: version for read in reads for path, version in read.versions.items()})


def render_keys(mapping: KeyMapping, fetched: Fetched) -> dict[str, bytes]:
    fetched = _split_json(fetched, mapping.split_json)
    if (mapping.rename or mapping.rewrites) and not mapping.include_all:
        raise KeelsonError(
            "`rename` has nothing to rename, since `template` and `registry` leave the values out. "
            "Set `include_all`, or move it or `rewrite` into an item of `sources`, whose names the templates then use."
        )
    keys = dict(_rewrite(_rename(fetched, mapping.rename), mapping.rewrites).values) if mapping.include_all else {}
    keys.update(render(mapping.templates, fetched.values, fetched.paths) if mapping.templates else {})
    if mapping.registry:
        keys[PULL_SECRET_KEY] = mapping.registry.docker_config(fetched.values)
    return keys


def only_valid(keys: Mapping[str, bytes], target: Ref, *, may_skip: bool) -> dict[str, bytes]:
    """Refuses a name in the store that no Secret can have as a key."""
    valid = {key: value for key, value in keys.items() if is_secret_key(key)}
    if len(valid) < len(keys) and not (may_skip and valid):
        names = listed(map(quoted, keys.keys() - valid.keys()))
        raise KeelsonError(
            f"{names} cannot be a key of a Secret, which takes letters, digits, '-', '_' and '.'. "
            f"Use `rename` or `rewrite`, choose `keys`, or add {target.path} to `allow_skipped_names`."
        )
    return valid


def _decode_b64(read: Fetched) -> Fetched:
    for name in [name for name in read.values if name.endswith(_BASE64_SUFFIX)]:
        try:
            decoded = base64.b64decode(b"".join(read.values[name].split()), validate=True)
        except ValueError:
            raise KeelsonError(
                f"The value of {quoted(name)} is not base64, as its name promises. Correct it."
            ) from None
        read = _substitute(read, name, {name.removesuffix(_BASE64_SUFFIX): decoded})
    return read


def _split_json(read: Fetched, names: Iterable[str]) -> Fetched:
    for name in names:
        if name not in read.values:
            raise KeelsonError(f"`split_json` names {quoted(name)}, which is not among the values read. Correct it.")
        try:
            members = exact_json.loads(read.values[name])
            if not (isinstance(members, dict) and 0 < len(members) <= MAX_KEYS):
                raise ValueError
            parts = {key: exact_json.as_bytes(member) for key, member in members.items()}
        except ValueError:
            raise KeelsonError(
                f"`split_json` names {quoted(name)}, whose value is not a JSON object of 1 to {MAX_KEYS} members."
            ) from None
        read = _substitute(read, name, parts)
    return read


def _substitute(read: Fetched, name: str, parts: Mapping[str, bytes]) -> Fetched:
    """Puts the values that were made from one value in its place."""
    others = {other: value for other, value in read.values.items() if other != name}
    if not all(map(is_secret_key, parts)):  # Such a name is part of the value, so it is not quoted.
        raise KeelsonError(
            f"{quoted(name)} gives a name that cannot be a key of a Secret. Use letters, digits, '-', '_' and '.'."
        )
    if twice := sorted(others.keys() & parts.keys()):
        raise KeelsonError(f"{quoted(name)} gives {quoted(twice[0])}, which another value has too. Remove one.")
    paths = {**read.paths, **dict.fromkeys(parts, read.paths.get(name, ""))}
    return replace(read, values={**others, **parts}, paths=paths)


def _rewrite(read: Fetched, rewrites: Iterable[Rewrite]) -> Fetched:
    for rewrite in rewrites:
        read = _rename(read, {name: rewrite.apply(name) for name in read.values}, "rewrite")
    return read


def _rename(read: Fetched, new_names: Mapping[str, str], option: str = "rename") -> Fetched:
    if not new_names:
        return read
    if missing := sorted(new_names.keys() - read.values.keys()):
        raise KeelsonError(f"`rename` names {quoted(missing[0])}, which is not among the keys synced. Correct it.")
    values = {new_names.get(name, name): value for name, value in read.values.items()}
    if len(values) < len(read.values):
        raise KeelsonError(f"`{option}` gives two values the same key. Correct it.")
    paths = {new_names.get(name, name): read.paths.get(name, "") for name in read.values}
    return replace(read, values=values, paths=paths)
