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
from ..cloudflare.tunnels import LOCAL, REMOTE, RunningConnector, Tunnel
from ..core.errors import KeelsonError
from ..core.files import PRIVATE, explain_os_errors, locked, write_atomically
from ..core.ledger import Ledger, RecordedError
from ..core.outcomes import Action
from ..core.progress import tell
from ..core.waiting import Deadline
from ..kube.resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS, Object, Resource
from ..kube.rollouts import is_rolled_out
from ..kube.steps import Step, write
from .connector.configuration import remote_config
from .connector.credentials import FileStep
from .connector.health import where_to_look
from .dns.records import RecordStep
from .names import DROP_OWED, bare_name, with_clean_up
from .observe import Clients, Observed
from .plan import TunnelPlan
from .spec.desired import Spec
from .spec.rules import NOT_FOUND

_LINGERING = "Cloudflare still counts connections to it. They can linger for minutes: run again."
_NOT_LIVE = "Not every connector had its rules within {:g} s. See the connectors' logs for why, and run again."


@dataclass(frozen=True)
class Applier:
    spec: Spec
    clients: Clients
    ledger: Ledger
    patience: Deadline  # All of a tunnel's waits share one `wait_timeout`.

    def settle_tunnel(self, plan: TunnelPlan, tunnel: Tunnel | None) -> Tunnel:
        """Creates it or rotates its secret, after which the rest can be planned exactly."""
        tunnels = self.clients.account.tunnels
        with self.ledger.writing(plan.tunnel):
            if tunnel is None:
                return tunnels.create(self.spec.name, plan.config_src, self.spec.secret or _random_secret())
            name = tunnel.name.replace(bare_name(tunnel.name), self.spec.name, 1) if plan.renames else tunnel.name
            name = name.removesuffix(DROP_OWED) + (DROP_OWED if plan.drops_connections else "")
            tunnels.edit(tunnel, name=name, **({"tunnel_secret": str(self.spec.secret)} if plan.rotates else {}))
            return replace(tunnel, name=name)

    def _without_moves(self, steps: Sequence[RecordStep]) -> list[RecordStep]:
        """Fails the records that would move live traffic to a connector that is not ready, and returns the others."""
        for step in steps:
            if step.moves_traffic:
                self.ledger.fail(step.outcome.ref, f"It still serves from its old place. {self._not_ready()}")
        return [step for step in steps if not step.moves_traffic]

    def write_access(self, plan: TunnelPlan) -> None:
        """Writes each hostname's policies, and then its application, which names them."""
        ids: dict[object, str] = {}
        for step in plan.access.writes:
            row = step.old or {}
            if step.outcome.action.is_change:
                links = [{"id": ids.get(one, one), "precedence": place} for place, one in enumerate(step.policies, 1)]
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
        version = self._write_rules(plan, tunnel) or seen.config_version
        self._write_objects(plan.objects)
        self._write_file(plan.file)
        records = [step for step in plan.records if step not in leaving]
        is_live = self._are_rules_live(plan, seen, tunnel, version, records)
        is_ready = self._is_ready_for(plan, tunnel)
        records = records if is_live else self._without_guarded(records)
        self._write_records(records if is_ready else self._without_moves(records))
        if not is_live:
            raise KeelsonError(_NOT_LIVE.format(self.spec.policy.wait_timeout))
        self._remove_access(plan)
        tunnel = self._renamed(plan, tunnel, is_owed=False)
        if plan.drops_connections:
            self._drop_connections(plan, tunnel, is_ready=is_ready)
        return self._seen_to_serve(plan, tunnel)

    def _is_ready_for(self, plan: TunnelPlan, tunnel: Tunnel) -> bool:
        moves_traffic = any(step.moves_traffic for step in plan.records)
        if self.spec.connector:
            must_be_ready = moves_traffic or plan.drops_connections
        else:  # A connector elsewhere is usually started by a later task, and after a rotation always is.
            must_be_ready = moves_traffic and (self.spec.awaits_connector or plan.outage is not None)
        return not must_be_ready or self._waited_for("its connector", lambda: self._is_ready(tunnel))

    def _drop_connections(self, plan: TunnelPlan, tunnel: Tunnel, *, is_ready: bool) -> None:
        if self.spec.connector and not is_ready:
            raise KeelsonError(f"Its old connections are not dropped yet. {self._not_ready()}")
        with self.ledger.writing(plan.tunnel):
            self.clients.account.tunnels.drop_connections(tunnel)
            self.clients.account.tunnels.edit(tunnel, name=tunnel.name.removesuffix(DROP_OWED))

    def _seen_to_serve(self, plan: TunnelPlan, tunnel: Tunnel) -> Tunnel:
        """Waits for a connector that this run has disturbed, in any round. Any other is judged as it was found."""
        changed_kinds = {outcome.ref.kind for outcome in self.ledger.outcomes if outcome.action.is_change}
        is_disturbed = plan.drops_connections or DEPLOYMENTS.kind in changed_kinds
        if self.spec.awaits_connector and (is_disturbed or self.spec.policy.wait):
            if not self._waited_for("its connector", lambda: self._is_ready(tunnel, ask_cloudflare=True)):
                raise KeelsonError(self._not_ready())
            return self.clients.account.tunnels.get(tunnel.id) or tunnel
        if plan.outage and not is_disturbed:
            raise KeelsonError(plan.outage)
        return tunnel

    def _write_rules(self, plan: TunnelPlan, tunnel: Tunnel) -> int | None:
        if plan.rules is None or not plan.rules.action.is_change:
            return None
        with self.ledger.writing(plan.rules):
            return self.clients.account.tunnels.configure(tunnel, plan.config)

    def _are_rules_live(
        self, plan: TunnelPlan, seen: Observed, tunnel: Tunnel, version: int, records: Sequence[RecordStep]
    ) -> bool:
        """Waits until no connector serves older rules. Where a check depends on that, doubt counts as no."""
        names = (step.outcome.ref.name for step in records if step.operations)
        is_critical = bool(plan.access.removals) or any(map(self.spec.is_guarded, names))
        if plan.config_src == LOCAL:
            return not (is_critical or self.spec.audiences) or self._waited_for(
                "its old pods to go", self._has_no_old_pods
            )

        def have_them(connectors: Sequence[RunningConnector]) -> bool:
            unknown = 0 if is_critical or self.spec.audiences else version
            return all((unknown if one.config_version is None else one.config_version) >= version for one in connectors)

        if version == seen.config_version and not is_critical and have_them(seen.running):
            return True
        return self._waited_for(
            "every connector to have its rules", lambda: have_them(self.clients.account.tunnels.running(tunnel))
        )

    def _has_no_old_pods(self) -> bool:
        connector = self.spec.connector
        deployment = connector and self.clients.cluster.get(DEPLOYMENTS, connector.namespace, connector.name)
        return not deployment or deployment["metadata"]["generation"] == 1 or is_rolled_out(deployment)

    def _without_guarded(self, steps: Sequence[RecordStep]) -> list[RecordStep]:
        held = [step for step in steps if step.operations and self.spec.is_guarded(step.outcome.ref.name)]
        for step in held:
            self.ledger.fail(step.outcome.ref, "It waits until every connector has its Access check.")
        return [step for step in steps if step not in held]

    def _remove_access(self, plan: TunnelPlan) -> None:
        for step in plan.access.removals:
            with self.ledger.writing(step.outcome):
                self.clients.account.access.delete(step.collection, step.old or {})

    def _renamed(self, plan: TunnelPlan, tunnel: Tunnel, *, is_owed: bool) -> Tunnel:
        name = with_clean_up(tunnel.name, is_owed=is_owed)
        if name != tunnel.name:
            self.clients.account.tunnels.edit(tunnel, name=name)
        if name != tunnel.name and not is_owed:
            self.ledger.record(plan.tunnel)
        return replace(tunnel, name=name)

    def _close(self, plan: TunnelPlan, tunnel: Tunnel) -> None:
        """Takes the rules out of force before their Access applications go."""
        tunnels = self.clients.account.tunnels
        self._renamed(plan, tunnel, is_owed=True)
        if tunnel.config_src == REMOTE:
            tunnels.configure(tunnel, remote_config({}, [NOT_FOUND]))
        self._write_objects([(kind, step) for kind, step in plan.objects if kind is CONFIG_MAPS])

        def is_disconnected() -> bool:
            tunnels.drop_connections(tunnel)
            return not tunnels.running(tunnel)

        tunnels.edit(tunnel, tunnel_secret=_random_secret())
        if not self._waited_for("its connections to go", is_disconnected):
            raise KeelsonError(_LINGERING)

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
        tunnels = self.clients.account.tunnels

        def is_deleted() -> bool:
            try:
                tunnels.delete(tunnel)
            except CloudflareError as error:
                if TUNNEL_CONNECTED not in error.codes:
                    raise
                return False
            return True

        def is_deleted_after_clean_up() -> bool:
            tunnels.drop_connections(tunnel)
            return is_deleted()

        if not is_deleted():
            # Otherwise running connectors would just connect again.
            tunnels.edit(tunnel, tunnel_secret=_random_secret())
            if not self._waited_for("its connections to go", is_deleted_after_clean_up):
                raise KeelsonError(_LINGERING)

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

    def _is_ready(self, tunnel: Tunnel, *, ask_cloudflare: bool = False) -> bool:
        """Returns whether the connector serves. Our readiness probe passes only with a connection to the
        edge. Without it, Cloudflare has to be asked.
        """
        connector = self.spec.connector
        if connector and not _is_serving(self.clients.cluster.get(DEPLOYMENTS, connector.namespace, connector.name)):
            return False
        is_probed = connector is not None and not connector.args
        return (is_probed and not ask_cloudflare) or bool(self.clients.account.tunnels.connections(tunnel))

    def _waited_for(self, what: str, condition: Callable[[], bool]) -> bool:
        while not condition():
            tell(f"The tunnel {self.spec.owner.label} waits for {what}, for {self.patience.remaining:.0f} s more.")
            if not self.patience.pause():
                return False
        return True

    def _not_ready(self) -> str:
        seconds = self.spec.policy.wait_timeout
        return f"No connector was ready and connected within {seconds:g} s. {where_to_look(self.spec)}, and run again."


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


def _is_serving(deployment: Object | None) -> bool:
    return bool(deployment and deployment["spec"]["replicas"] and is_rolled_out(deployment))
