"""What the last release offered to playbooks is still there."""

from tests.sandbox.environment import CHECKOUT
from tests.support.golden import SECOND
from tests.support.public_surface import public_surface


def lines_of(path):
    return set(path.read_text().splitlines())


def test_every_public_name_type_default_and_choice_is_still_there():
    released, current = lines_of(SECOND / "public-surface.txt"), set(public_surface(CHECKOUT))
    assert released - current == lines_of(SECOND / "changed.txt")
    newly_required = {line.removesuffix(" required=true") for line in current - released if "required=true" in line}
    assert {line for line in newly_required if line.rpartition(" ")[0] in released or line in released} == set()
