"""Writes gauges in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Mapping


def label_set(labels: Mapping[str, object]) -> str:
    pairs = (f'{name}="{_escaped(str(value))}"' for name, value in labels.items())
    return "{" + ",".join(pairs) + "}"


def gauge(name: str, meaning: str, samples: Mapping[str, int]) -> str:
    """Returns the lines of one gauge. Each key of `samples` is a `label_set`."""
    lines = [f"# HELP {name} {meaning}", f"# TYPE {name} gauge"]
    lines += [f"{name}{labels} {value}" for labels, value in samples.items()]
    return "".join(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
