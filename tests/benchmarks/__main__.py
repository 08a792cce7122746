import argparse
import json
import tempfile
from pathlib import Path

from tests.benchmarks import audit, proof
from tests.sandbox.environment import CHECKOUT

BENCHMARKS = {"audit": audit.run, "proof": proof.run}

parser = argparse.ArgumentParser(prog="tests.benchmarks")
parser.add_argument("--only", choices=BENCHMARKS)
only, ratios = parser.parse_args().only, {}
for name in [only] if only else BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        ratios.update(BENCHMARKS[name](Path(folder)))
(CHECKOUT / "build").mkdir(exist_ok=True)
(CHECKOUT / "build/bench.json").write_text(json.dumps(ratios, indent=1) + "\n")
print(f"Times faster than the peer, also in build/bench.json: {ratios}")
