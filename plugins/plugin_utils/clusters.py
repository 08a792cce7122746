"""Opens a cluster's connection and reads the run's tags, for the tasks of `reconcile`. Private."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.paths import check_paths
from ..module_utils.core.text import listed, quoted
from ..module_utils.fleet.gate import Tags
from ..module_utils.kube.client import KubeClient, connect
from ..module_utils.kube.identity import cluster_uid
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import describe

_CONNECTION_NAMES = {name for key, option in KUBERNETES_OPTIONS.items() for name in (key, *option.get("aliases", ()))}


@contextmanager
def connected(connection: Mapping[str, object], *, read_only: bool) -> Iterator[KubeClient]:
    """Opens a `cluster_connection`. Every failure inside becomes a KeelsonError."""
    if unknown := connection.keys() - _CONNECTION_NAMES:
        raise KeelsonError(f"cluster_connection has no option {listed(map(quoted, unknown))}. Correct it.")
    checked = ArgumentSpecValidator(KUBERNETES_OPTIONS).validate(dict(connection))
    if checked.error_messages:  # They can quote a value.
        raise KeelsonError("An option of cluster_connection has the wrong type. See the manual's page on connecting.")
    check_paths(checked.validated_parameters, KUBERNETES_OPTIONS)
    try:
        with connect(checked.validated_parameters, dict(os.environ), read_only=read_only) as client:
            yield client
    except Exception as error:
        raise KeelsonError(describe(error)) from None


def ask_for_uid(connection: Mapping[str, object]) -> str:
    with connected(connection, read_only=True) as client:
        return cluster_uid(client)


def tags_of(action: ActionBase, task_vars: Mapping[str, Any]) -> Tags:
    run, skip = list(task_vars["ansible_run_tags"]), list(task_vars["ansible_skip_tags"])
    # The task's own tags only make it run in any case, so those of its play are the ones that were inherited.
    return Tags(run, skip, inherited=list(action._task.get_play().tags))
