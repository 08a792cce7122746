"""Keeps in a tunnel's name what a run still owes it. Cloudflare has no other place for that."""

# The write that rotates the secret adds this, and it goes once the old connections are dropped.
ROTATING_SUFFIX = ".rotating"
# This is there from before the last Access check goes until its application has gone too.
UNGUARDING_SUFFIX = ".unguarding"
SUFFIXES = ("", ROTATING_SUFFIX, UNGUARDING_SUFFIX, UNGUARDING_SUFFIX + ROTATING_SUFFIX)


def bare_name(name: str) -> str:
    return name.removesuffix(ROTATING_SUFFIX).removesuffix(UNGUARDING_SUFFIX)


def owes_clean_up(name: str) -> bool:
    return name.removesuffix(ROTATING_SUFFIX).endswith(UNGUARDING_SUFFIX)


def with_clean_up(name: str, *, is_owed: bool) -> str:
    rotating = ROTATING_SUFFIX if name.endswith(ROTATING_SUFFIX) else ""
    return bare_name(name) + (UNGUARDING_SUFFIX if is_owed else "") + rotating
