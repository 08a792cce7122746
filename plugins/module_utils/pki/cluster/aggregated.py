"""Sees that the aggregated API servers which worked before a change still do."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...core.document import dig
from ...core.outcomes import Outcome, Ref
from ...core.threads import map_catching_errors
from ...core.waiting import wait_until
from .api import NodeApi, Object

API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


def working_api_services(api: NodeApi) -> dict[str, bool]:
    """Returns each aggregated APIService with whether it works. Its condition lags, so it is also called."""
    services = {service["metadata"]["name"]: service for service in api.items(API_SERVICES)}
    aggregated = [name for name, service in services.items() if service["spec"].get("service")]
    results = map_catching_errors(lambda name: _works(api, services[name]), aggregated)
    return {name: result is True for name, result in results.items()}


def check_api_services(api: NodeApi, names: Collection[str], seconds: float) -> Iterator[Outcome]:
    broken = list(names)

    def all_work() -> bool:
        working = working_api_services(api)
        broken[:] = [name for name in broken if not working.get(name, True)]  # One that is gone was removed on purpose.
        return not broken

    if broken and not wait_until(all_work, seconds):
        for name in broken:
            cause = (
                "It was Available, and does not answer now. Restart its pods so that they read the new CAs, "
                f"or add to `pki_accept`: apiservice/{name}."
            )
            yield Outcome.failure(Ref("APIService", "", name), cause)


def _works(api: NodeApi, service: Object) -> bool:
    conditions = {condition["type"]: condition["status"] for condition in dig(service, "status", "conditions") or ()}
    path = f"/apis/{service['spec']['group']}/{service['spec']['version']}"
    return conditions.get("Available") == "True" and api.once().request("GET", path)[0] == 200
