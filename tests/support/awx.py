"""Loads our definitions into the stand-in, and launches them as tests/vectors/awx records that AWX does."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jinja2
import yaml
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.sandbox.awx import RECORDINGS
from tests.sandbox.environment import EXAMPLES
from tests.sandbox.programs import install_collections
from tests.support.playbooks import run_playbook

JOB = json.loads((RECORDINGS / "job-slice.json").read_text())
WEBHOOK = json.loads((RECORDINGS / "webhook.json").read_text())


def set_up(awx, *arguments, **settings):
    """Runs awx_setup with the real awx.awx."""
    environment = {"CONTROLLER_HOST": awx.url, "CONTROLLER_OAUTH_TOKEN": "token"}
    environment["ANSIBLE_COLLECTIONS_PATH"] = str(install_collections())
    settings = {**yaml.safe_load((EXAMPLES / "awx/settings.yml").read_text()), **settings}
    return run_playbook("awx_setup", None, *arguments, variables=settings, environment=environment)


def questions_of(awx, template):
    return {question["variable"] for question in awx.surveys[template["related"]["survey_spec"]]["spec"]}


def injected(awx, folder, credentials):
    """Returns the environment that AWX makes from credentials of our types."""
    environment = {}
    for kind, inputs in credentials.items():
        definition = awx.named("credential_types", f"Keelson {kind}")
        blank = {field["id"]: "" for field in definition["inputs"]["fields"]}
        assert inputs.keys() <= blank.keys()
        values, injectors = {**blank, **inputs, "tower": {"filename": folder / kind}}, definition["injectors"]
        if "file" in injectors:
            (folder / kind).write_text(jinja2.Template(injectors["file"]["template"]).render(values))
        environment.update({name: jinja2.Template(text).render(values) for name, text in injectors["env"].items()})
    return environment


def imported(project, file):
    """Imports an inventory with the recorded command."""
    recorded = json.loads((RECORDINGS / "inventory-import-command.json").read_text())
    source, output = project / file, project.with_name("output.json")
    paths = {"-i": source, "--playbook-dir": source.parent, "--output": output}
    command = [paths.get(before, word) for before, word in zip(["", *recorded], recorded, strict=False)]
    subprocess.run(command, cwd=project, check=True, input=b"", capture_output=True)
    return json.loads(output.read_text())


def as_slice(listing, hosts):
    """A slice keeps every group and its variables, and only its own hosts."""
    variables = listing.pop("_meta")["hostvars"]
    for group in listing.values():
        group["hosts"] = [host for host in group.get("hosts", ()) if hosts is None or host in hosts]
    recorded = json.loads((RECORDINGS / "inventory-slice-1-of-2.json").read_text())["_meta"]["hostvars"]["prod"]
    added = {name: value for name, value in recorded.items() if name.startswith("remote_")}
    own = {host: {**variables.get(host, {}), **added} for group in listing.values() for host in group["hosts"]}
    return {**listing, "_meta": {"hostvars": own}}


def launch(awx, name, project, credentials, *, hosts=None, limit=None, **answers):
    """Runs a template in a throwaway copy of the project. With `hosts`, it is one slice."""
    template = awx.named("job_templates", f"Keelson {name}")
    source = next(row for row in awx.rows["inventory_sources"] if row["inventory"] == template["inventory"])
    assert answers.keys() <= questions_of(awx, template)
    assert template["ask_limit_on_launch"] or not limit
    assert template["job_slice_count"] > 1 or hosts is None
    with tempfile.TemporaryDirectory() as folder:
        pod = Path(folder)
        shutil.copytree(project, pod / "project")
        listing = as_slice(imported(pod / "project", source["source_path"]), hosts)
        (script := pod / "hosts").write_text(f"#!{sys.executable}\nprint({json.dumps(listing)!r})\n")
        script.chmod(0o700)
        (pod / "extravars").write_text(_extra_variables(template, answers))
        flags = {"--tags": template["job_tags"], "--skip-tags": template["skip_tags"], "--limit": limit}
        arguments = [f"{flag}={value}" for flag, value in flags.items() if value]
        arguments += ["--check"] * (template["job_type"] == "check")
        environment = {**_recorded_environment(pod), **injected(awx, pod, credentials)}
        return run_playbook(
            template["playbook"],
            script,
            *JOB["job_args"][1:3],
            *arguments,
            f"-e@{pod / 'extravars'}",
            project=pod / "project",
            environment=environment,
        )


def _extra_variables(template, answers):
    recorded = (RECORDINGS / "extravars-slice.yml").read_text().splitlines()
    lines = [line for line in recorded if line.startswith(("!unsafe 'awx_", "!unsafe 'tower_"))]
    lines += [f"{name}: {json.dumps(value)}" for name, value in json.loads(template["extra_vars"]).items()]
    return "\n".join([*lines, *(f"!unsafe '{name}': !unsafe '{value}'" for name, value in answers.items())])


def _recorded_environment(pod):
    """Leaves out the recording's credentials and addresses, and what ansible-runner sets by itself."""
    names = ["PWD", "HOME", "LANG", "JOB_ID", "MAX_EVENT_RES", "ANSIBLE_INVENTORY_UNPARSED_FAILED"]
    return {name: JOB["job_env"][name].replace("/runner", str(pod)) for name in names}


def notification(awx, artifacts, part="body"):
    """Renders as AWX does when it checks a template, which is stricter than when it sends one."""
    text = awx.named("notification_templates", "Keelson failures")["messages"]["error"][part]
    job = {key: WEBHOOK[key] for key in ("id", "name", "status")}
    job.update({} if artifacts is None else {"artifacts": artifacts})
    context = {"job": job, "job_friendly_name": "Job", "url": WEBHOOK["url"]}
    template = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(text)
    return template.render(context, job_metadata=json.dumps(WEBHOOK, indent=4))
