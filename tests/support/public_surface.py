"""Lists all that a playbook can rely on, as `ansible-doc` shows it, with one line for each promise."""

import json
import subprocess

PREFIX = "keelson.cluster."
PROMISED = ("type", "elements", "default", "required")


def public_surface(checkout):
    lines = {f"playbook {path.stem}" for path in checkout.glob("playbooks/*.yml")}
    for kind, folder in (("module", "modules"), ("lookup", "lookup"), ("filter", "filter")):
        for name, plugin in _documentation(kind, checkout.glob(f"plugins/{folder}/*.py")).items():
            if "(private)" not in plugin["doc"]["short_description"]:
                subject = f"{kind} {name.removeprefix(PREFIX)}"
                lines.update([subject], _options(f"{subject} option", plugin["doc"].get("options")))
                lines.update(_options(f"{subject} returns", plugin["return"]))
    for name, role in _documentation("role", checkout.glob("roles/*")).items():
        lines.update(_role(f"role {name.removeprefix(PREFIX)}", role["entry_points"]))
    return sorted(lines)


def _role(subject, entry_points):
    """Lists the options of `main` once, and of another entry point only what differs from them."""
    usual = set(_options("option", entry_points["main"]["options"]))
    yield from (f"{subject} {line}" for line in usual)
    for name, spec in entry_points.items():
        yield f"{subject} {name}"
        yield from (f"{subject} {name} {line}" for line in set(_options("option", spec["options"])) - usual)


def _documentation(kind, paths):
    command = ["ansible-doc", "--json", f"--type={kind}", *(PREFIX + path.stem for path in paths)]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))


def _options(subject, options):
    for name, option in (options or {}).items():
        line = f"{subject} {name}"
        yield line
        yield from (f"{line} {key}={json.dumps(option[key])}" for key in PROMISED if option.get(key) is not None)
        yield from (f"{line} choice={choice}" for choice in option.get("choices", ()))
        yield from (f"{line} alias={alias}" for alias in option.get("aliases", ()))
        for nested in ("suboptions", "options", "contains"):
            yield from _options(line, option.get(nested))
