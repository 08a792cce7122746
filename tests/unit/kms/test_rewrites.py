import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kms.declare.rewrites import Rewrite


@pytest.mark.parametrize(
    ("pattern", "replacement", "name", "as_in_go"),
    [
        ("(.*)", "db_$1", "user", "db_user"),
        ("a*", "-", "baaac", "-b-c-"),
        ("^(?<head>[a-z]+)-(?P<tail>.*)$", "${tail}_$head", "db-user", "user_db"),
        (r"\W", "_", "é a", "__a"),
        ("(x)?a", r"$$\1${1}", "a", r"$\1"),
    ],
)
def test_a_name_is_rewritten_as_in_go(pattern, replacement, name, as_in_go):
    assert Rewrite.parse(pattern, replacement).apply(name) == as_in_go


@pytest.mark.parametrize(("pattern", "replacement"), [("(", ""), ("[[:alpha:]]", ""), ("(a)", "$1_x"), ("a", "$1")])
def test_what_would_mean_something_else_than_it_seems_to_is_refused(pattern, replacement):
    with pytest.raises(KeelsonError, match="`rewrite`"):
        Rewrite.parse(pattern, replacement)
