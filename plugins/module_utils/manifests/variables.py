"""Fills Argo CD's build variables, such as `$ARGOCD_APP_NAME`, into the settings of a source."""

from __future__ import annotations

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError

# This is the syntax of Go's os.Expand. An unclosed `${` is dropped.
_REFERENCE = re.compile(r"\$(?:\{([^}]*)\}|\{|([-*#$@!?0-9])|(\w+))", re.ASCII)
_NAMES = frozenset(
    f"ARGOCD_APP_{name}"
    for name in (
        *("NAME", "NAMESPACE", "PROJECT_NAME", "REVISION", "REVISION_SHORT", "REVISION_SHORT_8"),
        *("SOURCE_REPO_URL", "SOURCE_PATH", "SOURCE_TARGET_REVISION"),
    )
)


def build_variables(
    instance: str, namespace: str, project: str, source: Mapping[str, Any], revision: str | None = None
) -> dict[str, str]:
    """Returns the variables of one source. `instance` is NAMESPACE_NAME for an Application outside Argo CD's own."""
    values = {
        "NAME": instance,
        "NAMESPACE": namespace,
        "PROJECT_NAME": project,
        "SOURCE_REPO_URL": source.get("repoURL") or "",
        "SOURCE_PATH": source.get("path") or "",
        "SOURCE_TARGET_REVISION": source.get("targetRevision") or "",
    }
    if revision is not None:
        values.update(REVISION=revision, REVISION_SHORT=revision[:7], REVISION_SHORT_8=revision[:8])
    return {f"ARGOCD_APP_{name}": value for name, value in values.items()}


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replaces each reference. As in Argo CD, `$$` is a dollar sign, and a name that it does not define is empty."""

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2] or reference[3] or ""
        if name in _NAMES and name not in variables:
            raise KeelsonError(f"The source uses ${name}, whose value is not known here.")
        return "$" if name == "$" else variables.get(name, "")

    return _REFERENCE.sub(value_of, text)


def with_variables(settings: Node, variables: Mapping[str, str]) -> Node:
    """Returns a source's settings with the variables filled in, in just the places where Argo CD fills them in."""
    settings = Node(deepcopy(settings.value), settings.keys)
    helm, kustomize = settings.get("helm", {}), settings.get("kustomize", {})
    for parameter in helm.get("parameters", []).elements():
        parameter.value["value"] = expand(parameter.get("value", "").require(str), variables)
    for parameter in helm.get("fileParameters", []).elements():
        parameter.value["path"] = _expand_path(parameter["path"].text(), variables)
    if "valueFiles" in helm:
        helm.value["valueFiles"] = [_expand_path(name, variables) for name in helm["valueFiles"].texts()]
    if "images" in kustomize:
        kustomize.value["images"] = [expand(image, variables) for image in kustomize["images"].texts()]
    expands_annotations = kustomize.get("commonAnnotationsEnvsubst").value
    for field in ("commonLabels", "commonAnnotations") if expands_annotations else ("commonLabels",):
        for key, value in kustomize.get(field, {}).members().items():
            kustomize.value[field][key] = expand(value.require(str), variables)
    return settings


def _expand_path(path: str, variables: Mapping[str, str]) -> str:
    """A first part such as `$values` names another source, and stays."""
    first, slash, rest = path.partition("/")
    if slash and re.fullmatch(r"\$(?!ARGOCD_APP_)[-\w]+", first):
        return f"{first}/{expand(rest, variables)}"
    return expand(path, variables)
