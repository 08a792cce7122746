"""Kubernetes verbs on plain JSON, with paging and retries."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

from ..core.errors import ConflictError, KeelsonError
from ..core.names import is_dns_label
from ..core.text import quoted
from ..core.threads import each
from ..core.waiting import Deadline
from .errors import Attempt, ExpiredListError, NotFoundError, refusal, warning
from .options import resolve
from .resources import MANAGER, Object, Resource
from .transport import NoAnswerError, Response, Transport

APPLY = "application/apply-patch+yaml"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
MERGE = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
PAGE_SIZE = 500
_LIST_ATTEMPTS = 3
_OVERLOADED = (429, 502, 503, 504)
# A 500 is often one object's own problem, and a server that never answered is usually a wrong address.
# Neither is worth the whole deadline.
_SHORT_RETRIES = 4


@contextmanager
def connect(params: Mapping[str, Any], environ: Mapping[str, str], *, read_only: bool) -> Iterator[KubeClient]:
    connection = resolve(params, environ)
    with closing(Transport(connection)) as transport:
        client = KubeClient(transport, connection.request_timeout, read_only=read_only)
        try:
            yield client
        except KeelsonError as error:
            error.warnings += client.warnings
            raise


class KubeClient:
    """Safe to share between threads. Every write is conditional on the version that was read."""

    def __init__(self, transport: Transport, timeout: float, *, read_only: bool) -> None:
        self._transport = transport
        self.timeout = timeout
        self._read_only = read_only
        self._has_answered = False
        self._groups: list[Object] | None = None
        self._kinds: dict[str, list[Object]] = {}
        self._outage: str | None = None
        self._server_warnings: dict[str, None] = {}  # The keys are a set that keeps its order.

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self._transport.warnings, *self._server_warnings)

    def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        try:
            return self._call("GET", Attempt("get", resource, namespace, name), resource.path(namespace, name))
        except NotFoundError:
            return None

    def list_all(self, resource: Resource, namespace: str = "", label_selector: str = "") -> list[Object]:
        """Returns every match from one consistent snapshot, less `managedFields`, which a later write leaves
        as they are.
        """
        if namespace and not is_dns_label(namespace):
            raise KeelsonError(f"{quoted(namespace)} cannot name a namespace. Correct `namespace`.")
        for _attempt in range(_LIST_ATTEMPTS - 1):
            try:
                return list(self._pages(resource, namespace, label_selector))
            except ExpiredListError:
                continue
        return list(self._pages(resource, namespace, label_selector))

    def discover(self, api_version: str) -> list[Object]:
        """Returns what the cluster serves under an API version. This needs no right to read CRDs."""
        group, _slash, version = api_version.rpartition("/")
        everything = Resource(group, version, "kinds", "")
        if api_version not in self._kinds:
            self._kinds[api_version] = self._call("GET", Attempt("discover", everything), everything.root)["resources"]
        return self._kinds[api_version]

    def versions_of(self, group: str) -> list[str]:
        groups = [entry for entry in self._api_groups() if entry["name"] == group]
        return [version["groupVersion"] for entry in groups for version in entry["versions"]]

    def server_version(self) -> str:
        """Returns the version of Kubernetes without a vendor's suffix, such as 1.34.3."""
        answer = self._call("GET", Attempt("read", Resource("", "", "the version", "")), "/version")
        return str(answer["gitVersion"]).removeprefix("v").partition("-")[0].partition("+")[0]

    def served_apis(self) -> list[str]:
        """Lists every API version, alone and with each of its kinds, as Helm's `.Capabilities` has them."""

        def kinds_in(api_version: str) -> set[str]:
            # Each is asked once, since an aggregated API that is down would hold up all the others.
            root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
            response = self._transport.send("GET", root, None, "application/json", self.timeout)
            entries = json.loads(response.body)["resources"] if response.status == 200 else ()
            return {f"{api_version}/{entry['kind']}" for entry in entries if "/" not in entry["name"]}

        versions = ["v1", *(version["groupVersion"] for group in self._api_groups() for version in group["versions"])]
        return sorted(set(versions).union(*each(kinds_in, versions)))

    def has_status(self, resource: Resource) -> bool:
        return any(entry["name"] == f"{resource.plural}/status" for entry in self.discover(resource.api_version))

    def create(self, resource: Resource, obj: Object) -> Object:
        ref = resource.ref(obj)
        return self._write(
            "POST", Attempt("create", resource, ref.namespace, ref.name), resource.path(ref.namespace), obj
        )

    def rehearse_create(self, resource: Resource, obj: Object) -> None:
        """Raises if validation or admission would refuse the object. That its name is taken is no error."""
        ref = resource.ref(obj)
        body = json.dumps({"apiVersion": resource.api_version, "kind": resource.kind, **obj}).encode()
        with suppress(ConflictError):
            attempt = Attempt("create", resource, ref.namespace, ref.name)
            self._call("POST", attempt, f"{resource.path(ref.namespace)}?dryRun=All", body)

    def replace(self, resource: Resource, obj: Object, subresource: str = "") -> Object:
        if not obj["metadata"].get("resourceVersion"):
            raise AssertionError("an unconditional write")
        ref = resource.ref(obj)
        attempt = Attempt("update", resource, ref.namespace, ref.name, subresource)
        try:
            return self._write("PUT", attempt, resource.path(ref.namespace, ref.name, subresource), obj)
        except NotFoundError as error:
            raise ConflictError(str(error)) from None

    def delete(self, resource: Resource, obj: Object) -> None:
        """Dependents go too, in the background. An object that is gone already is no error."""
        ref = resource.ref(obj)
        preconditions = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
        attempt, path = Attempt("delete", resource, ref.namespace, ref.name), resource.path(ref.namespace, ref.name)
        with suppress(NotFoundError):
            self._write("DELETE", attempt, path, {**options, "preconditions": preconditions})

    def dry_run_patch(self, resource: Resource, obj: Object, patch: object, kind: str, manager: str) -> Object:
        """Returns what the object would become. This is the only patch there is, and its query is fixed, so
        it cannot write.
        """
        ref = resource.ref(obj)
        query = urlencode({"dryRun": "All", "fieldManager": manager, **({"force": "true"} if kind == APPLY else {})})
        attempt, path = Attempt("patch", resource, ref.namespace, ref.name), resource.path(ref.namespace, ref.name)
        return self._call("PATCH", attempt, f"{path}?{query}", json.dumps(patch).encode(), kind)

    def schemas(self, resource: Resource) -> Object:
        """Returns the OpenAPI schemas of the resource's API version."""
        answer = self._call("GET", Attempt("read the schema of", resource), f"/openapi/v3{resource.root}")
        return dict(answer["components"]["schemas"])

    def _api_groups(self) -> list[Object]:
        if self._groups is None:
            self._groups = self._call("GET", Attempt("discover", Resource("", "", "API groups", "")), "/apis")["groups"]
        return self._groups or []

    def _pages(self, resource: Resource, namespace: str, label_selector: str) -> Iterator[Object]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": label_selector}
        while True:
            path = f"{resource.path(namespace)}?{urlencode({key: value for key, value in query.items() if value})}"
            page = self._call("GET", Attempt("list", resource, namespace), path)
            for item in page["items"] or ():
                item["metadata"].pop("managedFields", None)
                yield {"apiVersion": resource.api_version, "kind": resource.kind, **item}
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def _write(self, method: str, attempt: Attempt, path: str, obj: Object) -> Object:
        if self._read_only:
            raise AssertionError("a write in check mode")
        body = {"apiVersion": attempt.resource.api_version, "kind": attempt.resource.kind, **obj}
        return self._call(method, attempt, f"{path}?fieldManager={MANAGER}", json.dumps(body).encode())

    def _call(
        self, method: str, attempt: Attempt, path: str, body: bytes | None = None, kind: str = "application/json"
    ) -> Object:
        response, in_doubt = self._exchange(method, attempt, path, body, kind)
        for text in response.warnings:
            self._server_warnings[warning(attempt, text, has_body=body is not None)] = None
        if not 200 <= response.status < 300:
            error = refusal(attempt, response.status, response.body, self._transport.server)
            if isinstance(error, ConflictError):
                error.maybe_ours = in_doubt
            if response.status in _OVERLOADED:
                self._outage = f"{self._transport.server} keeps answering {response.status}. Check its health."
            raise error
        try:
            answer = json.loads(response.body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or not answer.keys() & {"kind", "openapi", "gitVersion"}:
            raise KeelsonError(f"{self._transport.server} does not answer like Kubernetes. Check the address.")
        return answer

    def _exchange(
        self, method: str, attempt: Attempt, path: str, body: bytes | None, kind: str
    ) -> tuple[Response, bool]:
        """Retries passing faults. Also tells whether an earlier try may have taken effect."""
        if self._outage:  # A thousand items must not each wait out the deadline.
            raise KeelsonError(f"Did not try to {attempt}: {self._outage}")
        deadline = Deadline(self.timeout)
        in_doubt = renewed = False
        while True:
            try:
                response = self._transport.send(method, path, body, kind, max(deadline.remaining, 0.1))
            except NoAnswerError as error:
                in_doubt = in_doubt or error.sent
                if (self._has_answered or deadline.pauses < _SHORT_RETRIES) and deadline.pause():
                    continue
                raise self._give_up(error, attempt, may_have_written=in_doubt and bool(body)) from None
            self._has_answered = True
            if response.status == 401 and not renewed:
                self._transport.renew(response.login)
                renewed = True
                continue
            if not (_is_passing(response, deadline.pauses) and deadline.pause(response.retry_after)):
                return response, in_doubt
            in_doubt = in_doubt or response.status != 429

    def _give_up(self, error: NoAnswerError, attempt: Attempt, *, may_have_written: bool) -> KeelsonError:
        self._outage = str(error)
        doubt = f" The request to {attempt} may have taken effect." if may_have_written else ""
        return KeelsonError(f"{error}{doubt}")


def _is_passing(response: Response, retries: int) -> bool:
    """Returns whether a retry may help. A 500 often comes from a webhook that is down, so it gets only a few."""
    return response.status in _OVERLOADED or (response.status == 500 and retries < _SHORT_RETRIES)
