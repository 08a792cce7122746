"""The leak search guards many tests, so it has to be able to fail."""

import base64
import hashlib

import pytest

from tests.support.leaks import leaks

SECRET = b"correct-horse-battery-staple"


@pytest.mark.parametrize("prefix", [b"", b"a", b"ab"])
def test_each_form_is_found(prefix):
    once = base64.b64encode(prefix + SECRET + b"!")
    for form in (SECRET, once, base64.b64encode(prefix + once), hashlib.sha256(SECRET).hexdigest().encode()):
        assert leaks({"msg": [f"x{form.decode()}x"]}, {"it": SECRET}) == ["it"]
    assert leaks({"msg": "correct-horse"}, {"it": SECRET}) == []
