"""Kubernetes verbs on plain JSON, with paging and retries."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

from ..core.errors import ConflictError, KeelsonError
from ..core.names import is_dns_label
from ..core.notices import Notice
from ..core.text import quoted
from ..core.threads import each
from .asking import Request, Requests
from .errors import Attempt, ExpiredListError, NotFoundError
from .options import resolve
from .replies import check_reply
from .resources import MANAGER, Object, Resource
from .transport import JSON, Transport

APPLY = "application/apply-patch+yaml"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
MERGE = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
PAGE_SIZE = 500
_LIST_ATTEMPTS = 3
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch"}


@contextmanager
def connect(
    params: Mapping[str, Any], environ: Mapping[str, str], *, read_only: bool, may_lack_libraries: bool = False
) -> Iterator[KubeClient]:
    connection = resolve(params, environ)
    with closing(Transport(connection, may_lack_libraries=may_lack_libraries)) as transport:
        client = KubeClient(transport, connection.request_timeout, read_only=read_only)
        try:
            yield client
        except KeelsonError as error:
            error.warnings += client.warnings
            raise


class KubeClient:
    """Safe to share between threads. Every write is conditional on what was read, and its reply is checked."""

    def __init__(self, transport: Transport, timeout: float, *, read_only: bool) -> None:
        self._transport = transport
        self.timeout = timeout
        self._read_only = read_only
        self._requests = Requests(transport, timeout)
        self._groups: list[Object] | None = None
        self._kinds: dict[str, list[Object]] = {}

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return (*self._transport.warnings, *self._requests.warnings)

    def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        try:
            return self._call("GET", Attempt("get", resource, namespace, name), resource.path(namespace, name))
        except NotFoundError:
            return None

    def list_all(
        self,
        resource: Resource,
        namespace: str = "",
        label_selector: str = "",
        *,
        keep: Callable[[Object], object] | None = None,
    ) -> list[Object]:
        """Returns every match from one consistent snapshot, less `managedFields`, which a later write leaves
        as they are. What `keep` refuses is dropped page by page, and so is never all in memory.
        """
        if namespace and not is_dns_label(namespace):
            raise KeelsonError(f"{quoted(namespace)} cannot name a namespace. Correct `namespace`.")
        for _attempt in range(_LIST_ATTEMPTS - 1):
            try:
                return list(filter(keep, self._pages(resource, namespace, label_selector)))
            except ExpiredListError:
                continue
        return list(filter(keep, self._pages(resource, namespace, label_selector)))

    def watch(self, resource: Resource, namespace: str, seconds: int) -> Iterator[Object]:
        """Yields an event for each object that exists, and then for each change, for so many seconds."""
        query = urlencode({"watch": "true", "resourceVersion": 0, "timeoutSeconds": seconds})
        return self._transport.events(f"{resource.path(namespace)}?{query}", seconds + self.timeout)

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
            response = self._transport.send("GET", root, None, JSON, self.timeout)
            entries = json.loads(response.body)["resources"] if response.status == 200 else ()
            return {f"{api_version}/{entry['kind']}" for entry in entries if "/" not in entry["name"]}

        versions = ["v1", *(version["groupVersion"] for group in self._api_groups() for version in group["versions"])]
        return sorted(set(versions).union(*each(kinds_in, versions)))

    def has_status(self, resource: Resource) -> bool:
        return any(entry["name"] == f"{resource.plural}/status" for entry in self.discover(resource.api_version))

    def create(self, resource: Resource, obj: Object) -> Object:
        ref = resource.ref(obj)
        attempt = Attempt("create", resource, ref.namespace, ref.name)
        stored = self._write("POST", attempt, resource.path(ref.namespace), obj)
        check_reply(obj, stored)
        return stored

    def rehearse_create(self, resource: Resource, obj: Object) -> None:
        """Raises if validation or admission would refuse the object. That its name is taken is no error."""
        with suppress(ConflictError):
            self.dry_run("POST", resource, obj, {"apiVersion": resource.api_version, "kind": resource.kind, **obj})

    def replace(self, resource: Resource, obj: Object, subresource: str = "") -> Object:
        if not obj["metadata"].get("resourceVersion"):
            raise AssertionError("an unconditional write")
        ref = resource.ref(obj)
        attempt = Attempt("update", resource, ref.namespace, ref.name, subresource)
        try:
            stored = self._write("PUT", attempt, resource.path(ref.namespace, ref.name, subresource), obj)
        except NotFoundError as error:
            raise ConflictError(str(error)) from None
        check_reply(obj, stored, subresource=subresource)
        return stored

    def delete(self, resource: Resource, obj: Object) -> None:
        """Dependents go too, in the background. An object that is gone already is no error."""
        ref = resource.ref(obj)
        preconditions = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
        attempt, path = Attempt("delete", resource, ref.namespace, ref.name), resource.path(ref.namespace, ref.name)
        with suppress(NotFoundError):
            self._write("DELETE", attempt, path, {**options, "preconditions": preconditions})

    def dry_run_patch(self, resource: Resource, obj: Object, patch: object, kind: str, manager: str) -> Object:
        query = {"force": "true"} if kind == APPLY else {}
        return self.dry_run("PATCH", resource, obj, patch, manager=manager, content_type=kind, query=query)

    def dry_run(
        self,
        method: str,
        resource: Resource,
        obj: Object,
        body: object,
        *,
        manager: str = MANAGER,
        content_type: str = JSON,
        query: Mapping[str, str] | None = None,
    ) -> Object:
        """Returns what the object would become after a POST, a PUT or a PATCH. It cannot write."""
        ref = resource.ref(obj)
        attempt = Attempt(_VERBS[method], resource, ref.namespace, ref.name)
        path = resource.path(ref.namespace, "" if method == "POST" else ref.name)
        parameters = urlencode({**(query or {}), "dryRun": "All", "fieldManager": manager})
        return self._call(method, attempt, f"{path}?{parameters}", body, content_type)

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
        return self._call(method, attempt, f"{path}?fieldManager={MANAGER}", body)

    def _call(self, method: str, attempt: Attempt, path: str, body: object = None, kind: str = JSON) -> Object:
        return self._requests.answer(Request(method, attempt, path, body, kind))
