"""Runs a policy's tests: small fixtures, each with the codes that it must and must not give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import Answer
from ..core.results import within
from ..core.text import listed, printable
from ..manifests.reading import read_file
from .inputs.documents import Inputs
from .inputs.files import find_files
from .inputs.sources import minor_version
from .judging import Judge
from .language.policy import load_policy
from .language.syntax import Part, load_part
from .model.findings import Finding
from .model.subjects import BUILT_IN_WORKLOADS
from .packs.catalogue import PACKS, load_packs

VERSION = 1
_FILE_KEYS = ("version", "policies", "packs", "kubernetes_version", "anchors", "tests")
_TEST_KEYS = ("name", "objects", "files", "gives", "does_not_give")


def run_rule_tests(params: Mapping[str, Any]) -> Answer:
    base = Path(params["chdir"] or ".").absolute()
    results: list[dict[str, Any]] = []
    codes: set[str] = set()
    tested: set[str] = set()
    for name in _test_files(base, params["paths"]):
        top = load_part(name, read_file(base / name, name)[1], "file of rule tests", VERSION).allowing(_FILE_KEYS)
        judge = _judge_for(top, (base / name).parent)
        codes.update(rule.code for rule in judge.policy.rules if not rule.is_built_in)
        if not top["tests"].require(list):
            raise top["tests"].error("is empty")
        for test in top["tests"].elements():
            problems = _problems(test.allowing(_TEST_KEYS), judge, (base / name).parent)
            results.append({"file": name, "line": test.line, "name": test["name"].require(str), "problems": problems})
            tested.update(test.one_or_more("gives") or ())
    failures = [result for result in results if result["problems"]]
    passed = len(results) - len(failures)
    lines = [f"{passed} of {len(results)} rule tests passed."]
    lines += map(_line, failures[:100])
    if codes - tested:
        lines.append(f"No test expects a finding of {listed(codes - tested, 30)}.")
    values = {"passed": passed, "failures": within(300_000, failures), "untested": sorted(codes - tested)}
    return Answer({**values, "lines": lines}, failure="\n".join(lines) if failures else None)


def _line(failure: Mapping[str, Any]) -> str:
    return printable(f"{failure['file']}:{failure['line']} {failure['name']}: {' '.join(failure['problems'])}")


def _test_files(base: Path, paths: Sequence[str]) -> list[str]:
    """A folder also holds policies and fixtures, so there only the files that are named like tests count."""
    names: list[str] = []
    for path in paths:
        found = [name for name in find_files(base, [path], ()) if isinstance(name, str)]
        if (base / path).is_dir():
            found = [name for name in found if Path(name).stem.lower().endswith((".test", "_test"))]
        if not found:
            raise KeelsonError(f"{path} has no rule tests. In a folder they are named like shop.test.yml.")
        names += found
    return list(dict.fromkeys(names))


def _judge_for(top: Part, folder: Path) -> Judge:
    packs = top.one_or_more("packs") or ()
    if set(packs) - set(PACKS):
        raise top["packs"].error(f"must be among {listed(PACKS)}")
    version = minor_version(top.optional("kubernetes_version", str, ""))
    policy = load_packs(packs, version)
    for name in top.one_or_more("policies") or ():
        policy |= load_policy(name, read_file(folder / name, name)[1])
    if not (policy.rules or packs):
        raise top.error("needs `policies` or `packs`")
    return Judge(policy, packs, "default", version)


def _problems(test: Part, judge: Judge, folder: Path) -> list[str]:
    wanted, unwanted = _expectations(test, judge)
    inputs = _fixture(test, judge, folder)
    # The idle rules are left out. Each gives its code too, which must not pass for the finding that a test expects.
    findings = judge.verdicts(inputs, lambda: [subject.value for subject in inputs.subjects]).findings
    findings = [finding for finding in judge.waived(findings) if finding.is_open]
    given = {finding.code for finding in findings}
    broken = [*judge.problems(inputs), *filter(_is_no_object, findings)]
    return [
        *(f"Its fixture is broken. {finding.message}" for finding in broken),
        *(f"It does not give {code}." for code in wanted if code not in given),
        *(f"It gives {finding.code}: {finding.message}" for finding in findings if finding.code in unwanted),
    ]


def _is_no_object(finding: Finding) -> bool:
    return finding.code == "NOT_AN_OBJECT" and finding.severity != "info"


def _fixture(test: Part, judge: Judge, folder: Path) -> Inputs:
    inputs = Inputs({**BUILT_IN_WORKLOADS, **judge.policy.workloads})
    inputs.add_files(folder, find_files(folder, test.one_or_more("files") or (), ()), judge.policy.reads_as_text)
    inputs.add_definitions([part.value for part in test.each("objects")])
    if not (inputs.subjects or inputs.texts or inputs.problems):
        raise test.error("needs `objects` or `files`")
    return inputs


def _expectations(test: Part, judge: Judge) -> tuple[Sequence[str], Sequence[str]]:
    """Refuses a code that no rule has, since a test that it is not given could never fail."""
    known = {rule.code for rule in judge.policy.rules}.union(*(PACKS[pack].codes_of_checks for pack in judge.packs))
    wanted, unwanted = test.one_or_more("gives") or (), test.one_or_more("does_not_give") or ()
    if not (wanted or unwanted):
        raise test.error("needs `gives` or `does_not_give`")
    if unknown := {*wanted, *unwanted} - known:
        raise test.error(f"names codes that no rule has: {listed(unknown)}")
    return wanted, unwanted
