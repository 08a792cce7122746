"""Lists every warning that the collection can give, with the reason why it is no failure.

A schedule tells someone only when it fails. So what is wrong now is mended, or fails. A notice is for what is right
today and needs a person later. Results take no other warning, and only a row of this table can make one.
"""

from __future__ import annotations

from enum import Enum
from typing import NewType

Notice = NewType("Notice", str)


class NoticeCode(Enum):
    """Each member's value is its row in the manual."""

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    def notice(self, text: str) -> Notice:
        return Notice(f"{text} [{self.code}]")
