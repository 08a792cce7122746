"""The report, as Chromium reads it."""

import subprocess
from datetime import UTC, datetime
from html.parser import HTMLParser

from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.model import (
    ClusterReport,
    RunReport,
    StepReport,
)
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.page import render_page
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.steps import BY_NAME
from tests.interop.conftest import system_program

TEXT = "\"><script>document.title='run'</script><img src=x>{{ 7*7 }}"
NAMED = {"kind": TEXT, "namespace": TEXT, "name": TEXT}
RESULTS = {
    "audit": {
        "lines": [TEXT],
        "findings": [{**NAMED, **dict.fromkeys(("severity", "code", "file", "line", "message"), TEXT)}],
    },
    "secrets": {"failed": True, "msg": TEXT, "warnings": [TEXT], "not_restarted": [{**NAMED, "reason": TEXT}]},
    "tunnels": {
        "outcomes": [{**NAMED, "action": TEXT, "reasons": [TEXT]}],
        "tunnel": dict.fromkeys(("name", "id", "status"), TEXT),
    },
    "certificates": {
        "host": TEXT,
        "certificates": [{"file": TEXT, "days_left": 3, "not_after": "2030-01-01", "problems": [TEXT]}],
    },
    "adoption": {
        "verified": False,
        "receipt": {},
        "failures": [{**dict.fromkeys(("code", "object", "message", "fix"), TEXT), "fields": [TEXT]}],
        "failures_omitted": 0,
    },
}


class Dom(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _value in attributes)

    def handle_data(self, data):
        self.text += data


def test_text_from_a_cluster_stays_text(tmp_path):
    steps = [StepReport.of(BY_NAME[name], [result]) for name, result in RESULTS.items()]
    run = RunReport((ClusterReport.of(TEXT, steps),), emergency={"path": TEXT, "reason": TEXT})
    page = render_page(run, datetime.now(UTC), ["DRIFT"])
    (tmp_path / "report.html").write_text(page)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [
        system_program("chromium"),
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        tmp_path / "report.html",
    ]
    dom = Dom(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)
    assert {"table", "h2", "details"} <= dom.tags
    assert not {"script", "img", "link"} & dom.tags
    assert "src" not in dom.attributes
    assert dom.text.count(TEXT) == page.count("7*7") > 30


def test_a_large_failing_fleet_opens_on_its_failures():
    def finding(number):
        place = {"kind": "Deployment", "namespace": "shop", "name": f"app-{number}", "file": "a.yml", "line": number}
        return {
            **place,
            "severity": "error",
            "code": f"CODE_{number % 5}",
            "message": "It is wrong.",
            "fix": "Mend it.",
        }

    failing = {"lines": ["Audited."], "findings": list(map(finding, range(500))), "failed": True, "msg": "It failed."}
    results = {f"sound-{n}": {"lines": ["Audited."]} for n in range(90)} | {f"failing-{n}": failing for n in range(10)}
    clusters = [ClusterReport.of(name, [StepReport.of(BY_NAME["audit"], [result])]) for name, result in results.items()]
    run = RunReport(tuple(clusters))
    page = render_page(run, datetime.now(UTC), [])
    assert page.index("failing-9") < page.index("sound-0")
    assert (page.count(" open"), page.count("Fix: Mend it."), len(page) < 500_000) == (3, 50, True)
