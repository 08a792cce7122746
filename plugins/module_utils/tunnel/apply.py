"""Carries out one tunnel's plan, in an order that is safe to stop at any point."""

from __future__ import annotations

import base64
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..cloudflare.dns import MAX_BATCH, Zone
from ..cloudflare.errors import TUNNEL_CONNECTED, CloudflareError
from ..cloudflare.tunnels import LOCAL, REMOTE, Tunnel, Tunnels
from ..core.errors import KeelsonError
from ..core.files import PRIVATE, explain_os_errors, locked, write_atomically
from ..core.ledger import Ledger, RecordedError
from ..core.outcomes import Action
from ..kube.resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS, Resource
from ..kube.steps import Step, write
from .connector.configuration import remote_config
from .connector.credentials import FileStep
from .dns.records import RecordStep
from .names import ROTATING_SUFFIX, bare_name, with_clean_up
from .observe import Clients, Observed
from .plan import TunnelPlan
from .readiness import Readiness, all_have
from .spec.desired import Spec
from .spec.rules import NOT_FOUND


@dataclass(frozen=True)
class Applier:
    spec: Spec
    clients: Clients
    ledger: Ledger
    readiness: Readiness

    @property
    def tunnels(self) -> Tunnels:
        return self.clients.account.tunnels

    def settle_tunnel(self, plan: TunnelPlan, tunnel: Tunnel | None) -> Tunnel:
        """Creates it or rotates its secret, after which the rest can be planned exactly."""
        with self.ledger.writing(plan.tunnel):
            if tunnel is None:
                return self.tunnels.create(self.spec.name, plan.config_src, self.spec.secret or _random_secret())
            name = tunnel.name.replace(bare_name(tunnel.name), self.spec.name, 1) if plan.renames else tunnel.name
            name = name.removesuffix(ROTATING_SUFFIX) + (ROTATING_SUFFIX if plan.drops_connections else "")
            self.tunnels.edit(tunnel, name=name, **({"tunnel_secret": str(self.spec.secret)} if plan.rotates else {}))
            return replace(tunnel, name=name)

    def write_access(self, plan: TunnelPlan) -> None:
        """Writes each hostname's policies, and then its application, which names them."""
        ids: dict[object, str] = {}
        for step in plan.access.writes:
            row = step.old or {}
            if step.outcome.action.is_change:
                links = [{"id": ids.get(ref, ref), "precedence": place} for place, ref in enumerate(step.policies, 1)]
                with self.ledger.writing(step.outcome):
                    fields = {**step.fields, **({"policies": links} if links else {})}
                    row = self.clients.account.access.save(step.collection, step.old, fields)
            ids[step.outcome.ref] = row["id"]

    def present(self, plan: TunnelPlan, seen: Observed, tunnel: Tunnel) -> Tunnel:
        """Writes the rules and the connector, and DNS only then, so that no name routes to a tunnel that does
        not know it. A guarded name that goes is taken down in the opposite order.
        """
        if plan.access.removals and not self.spec.audiences:
            tunnel = self._renamed(plan, tunnel, is_owed=True)
        leaving = [step for step in plan.records if step.outcome.ref.name in plan.guarded_removals]
        if not self._write_records(leaving):
            return tunnel
        version = self._write_rules(plan, tunnel, seen.config_version)
        self._write_objects(plan.objects)
        self._write_file(plan.file)
        is_live = self._are_rules_live(plan, seen, tunnel, version)
        is_ready = self._is_ready_for(plan, tunnel)
        records = [step for step in plan.records if step not in leaving]
        if not is_live:
            records = self._holding_back(
                records, self._is_guarded, "It waits until every connector has its Access check."
            )
        if not is_ready:
            why = f"It still serves from its old place. {self.readiness.not_ready}"
            records = self._holding_back(records, lambda step: step.moves_traffic, why)
        self._write_records(records)
        if not is_live:
            raise KeelsonError(self.readiness.not_live)
        self._remove_access(plan)
        tunnel = self._renamed(plan, tunnel, is_owed=False)
        self._drop_connections(plan, tunnel, is_ready=is_ready)
        return self._seen_to_serve(plan, tunnel)

    def _is_ready_for(self, plan: TunnelPlan, tunnel: Tunnel) -> bool:
        moves_traffic = any(step.moves_traffic for step in plan.records)
        if self.spec.connector:
            must_be_ready = moves_traffic or plan.drops_connections
        else:  # A connector elsewhere is usually started by a later task, and after a rotation always is.
            must_be_ready = moves_traffic and (self.spec.awaits_connector or plan.outage is not None)
        return not must_be_ready or self.readiness.serves(tunnel)

    def _drop_connections(self, plan: TunnelPlan, tunnel: Tunnel, *, is_ready: bool) -> None:
        if not plan.drops_connections:
            return
        if self.spec.connector and not is_ready:
            raise KeelsonError(f"Its old connections are not dropped yet. {self.readiness.not_ready}")
        with self.ledger.writing(plan.tunnel):
            self.tunnels.drop_connections(tunnel)
            self.tunnels.edit(tunnel, name=tunnel.name.removesuffix(ROTATING_SUFFIX))

    def _seen_to_serve(self, plan: TunnelPlan, tunnel: Tunnel) -> Tunnel:
        """Waits for a connector that this run has disturbed, in any round. Any other is judged as it was found."""
        changed_kinds = {outcome.ref.kind for outcome in self.ledger.outcomes if outcome.action.is_change}
        is_disturbed = plan.drops_connections or DEPLOYMENTS.kind in changed_kinds
        if self.spec.awaits_connector and (is_disturbed or self.spec.policy.wait):
            if not self.readiness.serves(tunnel, ask_cloudflare=True):
                raise KeelsonError(self.readiness.not_ready)
            return self.tunnels.get(tunnel.id) or tunnel
        if plan.outage and not is_disturbed:
            raise KeelsonError(plan.outage)
        return tunnel

    def _write_rules(self, plan: TunnelPlan, tunnel: Tunnel, version_in_force: int) -> int:
        if plan.rules is None or not plan.rules.action.is_change:
            return version_in_force
        with self.ledger.writing(plan.rules):
            return self.tunnels.configure(tunnel, plan.config)

    def _are_rules_live(self, plan: TunnelPlan, seen: Observed, tunnel: Tunnel, version: int) -> bool:
        """Waits until no connector serves older rules. Where a check depends on that, doubt counts as no."""
        is_critical = bool(plan.access.removals) or any(map(self._is_guarded, plan.records))
        is_strict = is_critical or bool(self.spec.audiences)
        if plan.config_src == LOCAL:
            return not is_strict or self.readiness.has_no_old_pods()
        if version == seen.config_version and not is_critical and all_have(version, seen.running, is_strict=is_strict):
            return True
        return self.readiness.runs_version(tunnel, version, is_strict=is_strict)

    def _holding_back(
        self, steps: Sequence[RecordStep], is_held: Callable[[RecordStep], bool], why: str
    ) -> list[RecordStep]:
        """Fails the records that must wait, and returns the others."""
        for step in filter(is_held, steps):
            self.ledger.fail(step.outcome.ref, why)
        return [step for step in steps if not is_held(step)]

    def _is_guarded(self, step: RecordStep) -> bool:
        return bool(step.operations) and self.spec.is_guarded(step.outcome.ref.name)

    def _remove_access(self, plan: TunnelPlan) -> None:
        for step in plan.access.removals:
            with self.ledger.writing(step.outcome):
                self.clients.account.access.delete(step.collection, step.old or {})

    def _renamed(self, plan: TunnelPlan, tunnel: Tunnel, *, is_owed: bool) -> Tunnel:
        name = with_clean_up(tunnel.name, is_owed=is_owed)
        if name != tunnel.name:
            self.tunnels.edit(tunnel, name=name)
        if name != tunnel.name and not is_owed:
            self.ledger.record(plan.tunnel)
        return replace(tunnel, name=name)

    def _close(self, plan: TunnelPlan, tunnel: Tunnel) -> None:
        """Takes the rules out of force before their Access applications go."""
        self._renamed(plan, tunnel, is_owed=True)
        if tunnel.config_src == REMOTE:
            self.tunnels.configure(tunnel, remote_config({}, [NOT_FOUND]))
        self._write_objects([(kind, step) for kind, step in plan.objects if kind is CONFIG_MAPS])
        self._shut_out(tunnel, until=lambda: not self.tunnels.running(tunnel))

    def absent(self, plan: TunnelPlan, tunnel: Tunnel | None) -> None:
        """Removes the names, then the connector, then the tunnel. The Secret records the tunnel's id, so it
        goes last.
        """
        if not self._write_records(plan.records):
            return
        self._write_objects([(kind, step) for kind, step in plan.objects if kind not in (CONFIG_MAPS, SECRETS)])
        if tunnel and plan.access.removals:
            self._close(plan, tunnel)
        self._remove_access(plan)
        if tunnel:
            with self.ledger.writing(plan.tunnel):
                self._delete(tunnel)
        self._write_objects([(kind, step) for kind, step in plan.objects if kind in (CONFIG_MAPS, SECRETS)])
        self._write_file(plan.file)

    def _delete(self, tunnel: Tunnel) -> None:

        def is_deleted() -> bool:
            try:
                self.tunnels.delete(tunnel)
            except CloudflareError as error:
                if TUNNEL_CONNECTED not in error.codes:
                    raise
                return False
            return True

        if not is_deleted():
            self._shut_out(tunnel, until=is_deleted)

    def _shut_out(self, tunnel: Tunnel, until: Callable[[], bool]) -> None:
        """Scrambles the secret first, or running connectors would just connect again."""

        def holds_after_a_drop() -> bool:
            self.tunnels.drop_connections(tunnel)
            return until()

        self.tunnels.edit(tunnel, tunnel_secret=_random_secret())
        if not self.readiness.wait_for("its connections to go", holds_after_a_drop):
            raise KeelsonError("Cloudflare still counts connections to it. They can linger for minutes: run again.")

    def _write_objects(self, steps: Sequence[tuple[Resource, Step]]) -> None:
        for kind, step in steps:
            if step.body is not None:
                with self.ledger.writing(step.outcome):
                    write(self.clients.cluster, kind, step)

    def _write_file(self, step: FileStep | None) -> None:
        if step is None or not step.outcome.action.is_change:
            return
        path = Path(step.outcome.ref.name)
        with self.ledger.writing(step.outcome), locked(path.parent):
            if step.outcome.action is Action.DELETED:
                with explain_os_errors("remove", path):
                    path.unlink(missing_ok=True)
            else:
                write_atomically(path, step.content, PRIVATE)

    def _write_records(self, steps: Sequence[RecordStep]) -> bool:
        """Writes DNS records, and returns whether all were written. Each zone fails alone."""
        batches = list(_batches([step for step in steps if step.operations]))
        written = 0
        for batch in batches:
            with suppress(RecordedError):
                with self.ledger.writing(*(step.outcome for step in batch)):
                    self.clients.account.dns.batch(batch[0].zone, [op for step in batch for op in step.operations])
                written += 1
        return written == len(batches)


def _batches(steps: Sequence[RecordStep]) -> Iterator[list[RecordStep]]:
    """Makes one batch for each zone, unless that is past Cloudflare's limit. One name's operations always
    stay together.
    """
    by_zone: dict[Zone, list[RecordStep]] = defaultdict(list)
    for step in steps:
        by_zone[step.zone].append(step)
    for of_zone in by_zone.values():
        batch: list[RecordStep] = []
        for step in of_zone:
            if sum(len(other.operations) for other in (*batch, step)) > MAX_BATCH and batch:
                yield batch
                batch = []
            batch.append(step)
        yield batch


def _random_secret() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()
