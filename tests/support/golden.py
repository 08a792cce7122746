"""Opens the files that releases wrote."""

import json

from tests.sandbox.environment import CHECKOUT
from tests.support.objects import Namespace

FIRST = CHECKOUT / "tests/golden/0.1.0"
SECOND = CHECKOUT / "tests/golden/0.2.0"


def golden(name, release=FIRST):
    return json.loads((release / name).read_text())


def restore(sandbox, folder, objects):
    """Creates stored objects in the real cluster, with their namespaces."""
    for name in {obj["metadata"]["namespace"] for obj in objects}:
        if not sandbox.plane.api.get(f"/api/v1/namespaces/{name}"):
            Namespace(sandbox.plane.api, name)
    (folder / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    sandbox.kubectl("create", "-f", str(folder / "objects.json"))
