"""What the tests of kms_secret_sync share."""

VALUES = {"USER": b"the-shop-account", "PASSWORD": b"correct-horse-battery", "BLOB": bytes(range(256)), "EMPTY": b""}


def writes_a_secret(request):
    return request.is_write and "/secrets" in request.path and "/kmssecrets" not in request.path


def assert_refused(sync, ns, expected, name="db", **options):
    """In a dry run and a real one alike, and the Secret keeps its version."""
    before = ns.secret(name)
    for check in (True, False):
        result = sync(check=check, **options)
        assert result["failed"]
        assert expected in result["msg"], result["msg"]
    assert ns.secret(name) == before
    return result


def converge(sync, **options):
    """A real run that does what the dry run said, and after which a rerun does nothing."""
    planned, result = sync(check=True, **options), sync(**options)
    assert not result["failed"], result["msg"]
    assert (result["outcomes"], result["diff"]) == (planned["outcomes"], planned["diff"])
    assert result["not_restarted"] == planned["not_restarted"]
    assert not sync(**options)["changed"]
    return result


def granted(kms):
    """Returns the options by which resources may read any path of this KMS."""
    return {"allowed_hosts": [kms.endpoint], "allowed_paths": {"*": ["/"]}}


def granted_to_role(kms):
    return {f"kms_{option}": value for option, value in granted(kms).items()}
