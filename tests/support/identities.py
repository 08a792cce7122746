"""KMS identities from the recorded vectors. The mnemonic is BIP-39's public test phrase."""

import json
from pathlib import Path


def zap_vectors(name):
    return json.loads((Path(__file__).parents[1] / f"vectors/zap-{name}.json").read_text())


_CASES = {case["service_path"]: case for case in zap_vectors("identity")["cases"]}
MNEMONIC = _CASES["hanzo/kms-operator"]["mnemonic"]
IDENTITY = {"mnemonic": MNEMONIC, "service_path": "hanzo/kms-operator"}
NODE = _CASES["hanzo/kms-operator"]["node_id"]
READER = _CASES["test/reader"]["node_id"]


def serve(kms, generation):
    """Returns the options with which to call it."""
    kms.generation = generation
    kms.gate.validators, kms.gate.operators = {NODE, READER}, {NODE}
    return {"endpoint": kms.endpoint, **(IDENTITY if generation in ("signed", "bound") else {})}
