"""Renders, checks health and verifies on the controller, and reads the clusters from the task's host."""

from __future__ import annotations

import json
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.adoption.options import PROOF_CONSTRAINTS, PROOF_OPTIONS, ProofOptions
from ..module_utils.adoption.proof import prove
from ..module_utils.core.cleanup import cleaning_up_on_signals
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.paths import check_paths
from ..module_utils.core.results import render, warnings_of
from ..module_utils.core.values import plain
from ..module_utils.fleet.durable import check_durable
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import describe
from ..modules import argocd_adoption_proof
from ..plugin_utils.in_process import run_here


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        params = self.validate_argument_spec(PROOF_OPTIONS, **PROOF_CONSTRAINTS)[1]  # type: ignore[no-untyped-call]
        params = plain(params)
        params["chdir"] = params["chdir"] or self._loader.get_basedir()
        # As written, so that the host expands its own ~.
        names = {name for key, option in KUBERNETES_OPTIONS.items() for name in (key, *option.get("aliases", ()))}
        connection = {key: value for key, value in self._task.args.items() if key in names or key.startswith("argocd_")}

        def read_cluster(request: dict[str, Any]) -> dict[str, Any]:
            arguments = {**connection, "cluster_request": request}
            result = run_here(self, argocd_adoption_proof, arguments, task_vars) or self._execute_module(
                "keelson.cluster.argocd_adoption_proof", arguments, task_vars=task_vars
            )
            if "cluster" not in result:
                raise KeelsonError(str(result.get("msg") or "The host gave no answer."))
            return dict(json.loads(json.dumps(result["cluster"])))

        try:
            check_paths(params, PROOF_OPTIONS)
            options = ProofOptions.of(params)
            if "awx_job_id" in task_vars:
                volume = self._templar.template(task_vars.get("keelson_volume"))
                check_durable(map(str, options.written_paths), volume)
            with cleaning_up_on_signals():
                answer = prove(options, read_cluster, check_mode=bool(self._task.check_mode))
            return {**render(answer, with_diff=False), "warnings": warnings_of(answer)}
        except AnsibleError:
            raise  # Ansible itself must handle an unreachable host.
        except Exception as error:
            return {"failed": True, "changed": False, "msg": describe(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
