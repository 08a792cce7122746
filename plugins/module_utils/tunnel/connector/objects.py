"""Plans the connector's Secret, ConfigMap, Deployment and disruption budget. It does no I/O."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...cloudflare.tunnels import is_tunnel_id
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Diff, Outcome
from ...core.text import listed
from ...kube.resources import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    MANAGED_BY,
    MANAGER,
    SECRETS,
    Object,
    Resource,
    annotations_of,
    labels_of,
)
from ...kube.revisions import revised, revision_of
from ...kube.steps import Step
from ..spec.desired import Connector, Spec
from ..spec.rules import rule_changes, rules_in
from .ca_pools import ca_pools_of
from .configuration import config_lines, dump_config, load_config
from .credentials import NOT_COMPARED, TunnelCredentials
from .deployment import CONFIG_FILE, Launch, credentials_key, deployment_spec, differences, kept_flags, pod_selector

KINDS = (SECRETS, CONFIG_MAPS, DEPLOYMENTS, DISRUPTION_BUDGETS)
OWNER_ANNOTATION = "keelson.cluster/tunnel-owner"
# Stays on what the operator made, so that a takeover which was interrupted is still known as one.
_OPERATOR_LABEL = ("app.kubernetes.io/created-by", "cloudflare-tunnel-operator")

Live = Mapping[Resource, Any]  # Each kind has its object, or None.


def is_the_operators(obj: Object | None) -> bool:
    return obj is not None and _OPERATOR_LABEL in labels_of(obj).items()


def is_ours(spec: Spec, connector: Connector, obj: Object) -> bool:
    if mark := annotations_of(obj).get(OWNER_ANNOTATION):
        is_mine = spec.owner.made(mark)
    else:  # While the operator's resource exists, a task cannot have its objects.
        is_mine = is_the_operators(obj) and bool(connector.controller or not _controller_of(obj))
    return is_mine or spec.policy.take_over.covers(connector.ref("").path)


def recorded_tunnel_id(secret: Object | None) -> str | None:
    ids = [key.removesuffix(".json") for key in (secret or {}).get("data") or ()]
    return next(filter(is_tunnel_id, ids), None)


def stored_config(config_map: Object | None) -> Object | None:
    return load_config(((config_map or {}).get("data") or {}).get(CONFIG_FILE))


@dataclass(frozen=True)
class ObjectPlanner:
    spec: Spec
    connector: Connector
    live: Live

    def present(
        self, credentials: TunnelCredentials, config: Object | None, fresh_revision: str
    ) -> list[tuple[Resource, Step]]:
        """Plans the connector's objects in the order of writing. `config` is None for a remote tunnel, whose
        ConfigMap goes last.
        """
        self._check_ours()
        secret = revised(self.live[SECRETS], self._secret(credentials), fresh_revision)
        steps = [(SECRETS, self._step(SECRETS, secret, notes=() if credentials.token else (NOT_COMPARED,)))]
        revisions = [revision_of(secret)]
        if config is not None:
            config_map = revised(self.live[CONFIG_MAPS], self._config_map(config), fresh_revision)
            diff = Diff(config_lines(stored_config(self.live[CONFIG_MAPS]) or {}), config_lines(config))
            steps.append((CONFIG_MAPS, self._step(CONFIG_MAPS, config_map, diff=diff)))
            revisions.append(revision_of(config_map))
        revision = "-".join(map(str, revisions))
        leaving = stored_config(self.live[CONFIG_MAPS]) if config is None else None
        flags = kept_flags(self.live[DEPLOYMENTS], leaving or {}, self.connector)
        launch = Launch(credentials.tunnel_id, config is not None, flags, ca_pools_of(self.spec.rules))
        pods = deployment_spec(self.live[DEPLOYMENTS], self.connector, launch, revision)
        steps.append((DEPLOYMENTS, self._step(DEPLOYMENTS, self._marked(DEPLOYMENTS, spec=pods))))
        steps.append((DISRUPTION_BUDGETS, self._step(DISRUPTION_BUDGETS, self._budget())))
        if config is None and self.live[CONFIG_MAPS]:
            steps.append((CONFIG_MAPS, self.removal(CONFIG_MAPS)))
        return steps

    def removal(self, kind: Resource) -> Step:
        ref, obj = self.connector.ref(kind.kind), self.live[kind]
        if obj is None or obj["metadata"].get("deletionTimestamp"):
            return Step(Outcome(ref, Action.UNCHANGED))
        if not is_ours(self.spec, self.connector, obj):
            return Step(Outcome(ref, Action.UNCHANGED, ("left alone, since it is not ours",)))
        return Step(Outcome(ref, Action.DELETED, ("no longer wanted",)), obj)

    def _check_ours(self) -> None:
        foreign = [kind.kind for kind, obj in self.live.items() if obj and not is_ours(self.spec, self.connector, obj)]
        if foreign:
            path = self.connector.ref("").path
            raise KeelsonError(
                f"The {listed(foreign)} {path} is not this tunnel's, or was made in another cluster. "
                f"Add {path} to `take_over`, or give the connector another name."
            )

    def _secret(self, credentials: TunnelCredentials) -> Object:
        key, data = credentials_key(credentials.tunnel_id), (self.live[SECRETS] or {}).get("data") or {}
        is_current = credentials.are_in(base64.b64decode(data.get(key, "")))
        value = data[key] if is_current else base64.b64encode(credentials.content()).decode()
        others = {name: text for name, text in data.items() if not is_tunnel_id(name.removesuffix(".json"))}
        return self._marked(SECRETS, data={**others, key: value})

    def _config_map(self, config: Object) -> Object:
        data = (self.live[CONFIG_MAPS] or {}).get("data") or {}
        is_current = stored_config(self.live[CONFIG_MAPS]) == config
        return self._marked(CONFIG_MAPS, data=data if is_current else {**data, CONFIG_FILE: dump_config(config)})

    def _budget(self) -> Object:
        first = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
        spec = (self.live[DISRUPTION_BUDGETS] or {}).get("spec") or first
        selector = {"matchLabels": pod_selector(self.connector)}
        return self._marked(DISRUPTION_BUDGETS, spec={**spec, "selector": selector})

    def _marked(self, kind: Resource, **fields: Object) -> Object:
        obj = self.live[kind] or {"metadata": {"namespace": self.connector.namespace, "name": self.connector.name}}
        metadata = {
            **obj["metadata"],
            "labels": {MANAGED_BY: MANAGER, **labels_of(obj)},
            "annotations": {**annotations_of(obj), OWNER_ANNOTATION: self.spec.owner.mark},
        }
        controller, references = self.connector.controller, metadata.get("ownerReferences", ())
        if controller and (_controller_of(obj) or {}).get("uid") != controller["uid"]:
            kept = [ref for ref in references if ref["kind"] != controller["kind"] and not ref.get("controller")]
            metadata["ownerReferences"] = [*kept, controller]
        return {**obj, "metadata": metadata, **fields}

    def _step(self, kind: Resource, new: Object, *, diff: Diff | None = None, notes: tuple[str, ...] = ()) -> Step:
        ref, old = self.connector.ref(kind.kind), self.live[kind]
        if old is None:
            return Step(Outcome(ref, Action.CREATED, ("missing",), diff), new)
        if old == new:
            return Step(Outcome(ref, Action.UNCHANGED, notes))
        reasons = tuple(self._reasons(kind, old, new)) or ("our marks differ",)
        return Step(Outcome(ref, Action.UPDATED, reasons, diff if diff and diff.before != diff.after else None), new)

    def _reasons(self, kind: Resource, old: Object, new: Object) -> Iterator[str]:
        if old.get("data") != new.get("data"):
            yield from ["the credentials differ"] if kind is SECRETS else _changes_in_file(old, new)
        if paths := differences(old.get("spec"), new.get("spec")):
            rolls = any(path.startswith("spec.template") for path in paths)
            yield f"{listed(paths, 4)} changed" + (", so the pods roll" if rolls else "")
        if annotations_of(old).get(OWNER_ANNOTATION) != self.spec.owner.mark:
            yield "taken over from the operator" if is_the_operators(old) else "taken over"


def _changes_in_file(old: Object, new: Object) -> Sequence[str]:
    return rule_changes(*(rules_in(stored_config(obj) or {}) for obj in (old, new))) or ["the configuration differs"]


def _controller_of(obj: Object) -> Object | None:
    return next((ref for ref in obj["metadata"].get("ownerReferences", ()) if ref.get("controller")), None)
