"""Keeps in a tunnel's name what a run still owes it. Cloudflare has no other place for that."""

# The write that rotates the secret adds this, and it goes once the old connections are dropped.
DROP_OWED = ".rotating"
# This is there from before the last Access check goes until its application has gone too.
CLEAN_UP_OWED = ".unguarding"
SUFFIXES = ("", DROP_OWED, CLEAN_UP_OWED, CLEAN_UP_OWED + DROP_OWED)


def bare_name(name: str) -> str:
    return name.removesuffix(DROP_OWED).removesuffix(CLEAN_UP_OWED)


def owes_clean_up(name: str) -> bool:
    return name.removesuffix(DROP_OWED).endswith(CLEAN_UP_OWED)


def with_clean_up(name: str, *, is_owed: bool) -> str:
    return bare_name(name) + (CLEAN_UP_OWED if is_owed else "") + (DROP_OWED if name.endswith(DROP_OWED) else "")
