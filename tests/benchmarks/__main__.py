import argparse
import json
import os
import tempfile
from importlib import import_module
from pathlib import Path

from tests.sandbox.environment import CHECKOUT, isolate
from tests.sandbox.programs import install_collections, install_programs

JOBS = ("secrets", "fleet", "foreign", "pki", "pki_ssh", "audit", "schema", "repository", "proof", "tunnel")
FIGURES = CHECKOUT / "build/bench.json"

parser = argparse.ArgumentParser(prog="tests.benchmarks")
parser.add_argument("--only", choices=JOBS)
only = parser.parse_args().only
install_programs()
install_programs(["conftest ==0.68.0"], "peers")
install_collections()
isolate()
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as in an installed collection, for the peers too
figures = json.loads(FIGURES.read_text()) if only and FIGURES.exists() else {}
for job in [only] if only else JOBS:
    with tempfile.TemporaryDirectory() as folder:
        figures.update(import_module(f"tests.benchmarks.{job}").run(Path(folder)))
FIGURES.parent.mkdir(exist_ok=True)
FIGURES.write_text(json.dumps(figures, indent=1) + "\n")
print(f"Also in build/bench.json: {figures}")
