import shutil

import yaml

from tests.support.leaks import leaks, private_keys
from tests.support.modules import run_module
from tests.support.pki_hosts import age_leaves


def test_pki_info_reports_each_problem_and_no_key(built):
    root = built.folder / "cp1"
    assert run_module("pki_info", path=str(root), fail_on_problems=True)["problems"] == 0
    age_leaves(root, built.folder / "vault", days_ago=300, days_left=10)
    shutil.copy(root / "pki/kubelet.key", root / "pki/apiserver.key")
    (root / "pki/front-proxy-ca.crt").write_text("damaged")
    (root / "admin.conf").chmod(0o644)
    (root / "nginx.conf").write_text("server {}")
    shutil.copy(root / "pki/kubelet.crt", root / 'a"b\\.crt')
    result = run_module("pki_info", path=str(root), fail_on_problems=True)
    problems = {row["file"]: " / ".join(row["problems"]) for row in result["certificates"]}
    assert (result["failed"], problems["pki/ca.crt"], "nginx.conf" in problems) == (True, "", False)
    assert problems["pki/apiserver.crt"].startswith("expires on ")
    assert problems["pki/apiserver.crt"].endswith("does not match its key")
    assert problems["admin.conf"].endswith("has a key that is open to other users")
    assert problems["pki/front-proxy-client.crt"].endswith("is signed by no CA in the folder")
    assert problems["pki/front-proxy-ca.crt"] == "is not a PEM certificate"
    labels = rf'path="{root}/a\"b\\.crt",subject="CN=system:node:cp1,O=system:nodes",serial="1"'
    assert f"keelson_pki_problems{{{labels}}} 1\n" in result["prometheus"]
    assert not leaks(result, private_keys(root / "pki"))
    assert "No such file" in run_module("pki_info", path=str(root / "nope"))["msg"]


def test_the_metrics_cover_every_certificate_although_the_list_is_cut(built):
    root = built.folder / "worker/pki"
    for number in range(1500):
        shutil.copy(root / "kubelet.crt", root / f"copy-{number}.crt")
    result = run_module("pki_info", path=str(root))
    assert result["certificates_omitted"] > 0
    assert result["prometheus"].count("keelson_pki_not_after_seconds{") == 1502


def test_one_kubeconfig_is_read_with_all_its_users_and_a_problem_fails_by_default(built, tmp_path_factory):
    config = yaml.safe_load((built.folder / "cp1/admin.conf").read_text())
    age_leaves(built.folder / "worker", built.folder / "vault", days_ago=300, days_left=-1)
    config["users"] += yaml.safe_load((built.folder / "worker/kubelet.conf").read_text())["users"]
    for current in (config["current-context"], ""):
        file = tmp_path_factory.mktemp("home") / "work"
        file.write_text(yaml.safe_dump({**config, "current-context": current}))
        file.chmod(0o600)
        result = run_module("pki_info", path=str(file))
        assert [bool(row["problems"]) for row in result["certificates"]] == [True, False]
        assert "work#user expired on" in result["msg"]
    assert (
        run_module("pki_info", path=str(file), fail_on_problems=False).items()
        >= {"failed": False, "warnings": []}.items()
    )
    assert run_module("pki_info", path=str(built.folder / "cp1/pki/apiserver.crt"))["problems"] == 0
