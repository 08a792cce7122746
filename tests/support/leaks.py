"""Searches output for secrets, in every form that they could take on the way."""

import base64
import hashlib
import json
import re

import yaml

_PEM_BODY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\n(.*?)-----END", re.DOTALL)


def leaks(output, secrets):
    """The names of the secrets that the output, a text or anything JSON, gives away."""
    text = output if isinstance(output, str) else json.dumps(output)
    return sorted(name for name, secret in secrets.items() if any(form in text for form in _forms(secret)))


def private_keys(folder):
    """Every private key below a folder, as pieces of its PEM text that hold no public part."""
    found = {}
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if path.suffix == ".conf":
            content = base64.b64decode(yaml.safe_load(content)["users"][0]["user"]["client-key-data"])
        for body in _PEM_BODY.findall(content):
            lines = body.split()
            # An EC key starts with its private number, and an RSA key with its public modulus.
            found[str(path)] = lines[0][12:48] if b"EC PRIVATE" in content else lines[-4]
    return found


def _forms(secret):
    for data in (secret, *_base64_cores(secret)):
        yield json.dumps(data.decode("latin-1"))[1:-1]
        yield from (core.decode() for core in _base64_cores(data))
    yield secret.hex()
    for digest in (hashlib.md5, hashlib.sha1, hashlib.sha256):
        yield digest(secret).hexdigest()


def _base64_cores(data):
    """What any base64 text that contains the data must contain, at each of the three alignments."""
    for skip in range(3):
        yield base64.b64encode(data[skip : skip + (len(data) - skip) // 3 * 3])
