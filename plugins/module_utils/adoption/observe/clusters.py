"""Connects to the workload's cluster and to Argo CD's, which can be the same."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from ...core.notices import Notice
from ...kube.client import KubeClient, connect
from ...kube.discovery import Discovery
from ..options import Connections
from ..sync.jq_paths import Jq
from ..sync.writes import DryRuns


@dataclass(frozen=True)
class Clusters:
    """The clients cannot write. All Applications of one run share these, with what they have cached."""

    workload: KubeClient
    argocd: KubeClient
    discovery: Discovery
    dry_runs: DryRuns
    jq: Jq

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return (*self.workload.warnings, *self.argocd.warnings)


@contextmanager
def connected(connections: Connections, environ: Mapping[str, str]) -> Iterator[Clusters]:
    with ExitStack() as stack:
        argocd = workload = stack.enter_context(connect(connections.workload, environ, read_only=True))
        if connections.argocd:
            argocd = stack.enter_context(connect(connections.argocd, environ, read_only=True))
        yield Clusters(workload, argocd, Discovery(workload), DryRuns(workload), stack.enter_context(closing(Jq())))
