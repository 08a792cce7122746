"""Each stated limit, just past its bound, in a process that has little memory and little time."""

import resource

import pytest

from tests.support.modules import run_module_apart
from tests.support.tunnels import login, rules

MIB = 2**20
RULE = {"code": "A", "match": {}, "expect": [{"path": "kind", "present": True}]}


def capped(module, **options):
    def cap(process):
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (1024 * MIB,) * 2)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (30, 30))

    result = run_module_apart(module, started=cap, **options)
    assert result["failed"]
    return result["msg"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lambda: "#" * (32 * MIB + 1), "larger than 32 MiB"),
        (lambda: "[" * 102 + "]" * 102, "100"),
        (lambda: "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 18)), "alias"),
    ],
)
@pytest.mark.parametrize("role", ["paths", "policies", "contract_file"])
def test_a_file(tmp_path, text, expected, role):
    (file := tmp_path / "input.yml").write_text(text())
    module, options = {
        "paths": ("manifest_audit", {"paths": [str(file)], "rules": [RULE]}),
        "policies": ("manifest_audit", {"policies": [str(file)], "definitions": [{}]}),
        "contract_file": ("argocd_adoption_proof", {"contract_file": str(file), "observation_file": str(file)}),
    }[role]
    assert expected in capped(module, **options).replace(str(tmp_path), "")


def test_a_policys_path():
    rule = {**RULE, "expect": [{"path": "a" * 2001, "present": True}]}
    assert "2000" in capped("manifest_audit", rules=[rule], definitions=[{}])


@pytest.mark.parametrize(
    ("ingress", "expected"),
    [(rules(*(f"h{n}.example.com" for n in range(1001))), "1000"), (rules("a.example.com", path="a" * 4097), "4096")],
)
def test_a_tunnels_rules(cloudflare, ingress, expected):
    assert expected in capped("cloudflare_tunnel", name="shop", ingress=ingress, **login(cloudflare))
    assert cloudflare.seen == []


def test_a_value_for_the_kms(kms):
    assert "3 MiB" in capped("kms_secret", endpoint=kms.endpoint, path="a", values={"A": "x" * (3 * MIB + 1)})
    kms.intercept = lambda request: (10 * MIB + 1).to_bytes(4, "little")
    assert "above ZAP's limit" in capped("kms_secret", endpoint=kms.endpoint, path="a", generate=["A"])


def test_a_pki_folder(tmp_path):
    (tmp_path / "large.crt").write_bytes(bytes(MIB + 1))
    assert "above 1 MiB" in capped("pki_info", path=str(tmp_path), fail_on_problems=True)
    for number in range(10_000):
        (tmp_path / f"{number}.crt").touch()
    assert "more than 10000" in capped("pki_info", path=str(tmp_path))
