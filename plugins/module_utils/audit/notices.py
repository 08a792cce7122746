"""Lists the warnings of the audit."""

from __future__ import annotations

from ..core.notices import NoticeCode


class AuditCode(NoticeCode):
    AUDIT_NO_POD = (
        "The inputs hold no pod for the rules on pods to judge. Whatever could make one and was not rendered is an "
        "error of its own."
    )
    AUDIT_PATH_UNUSED = (
        "No object has a field or a kind that one of your rules allows to be missing, which is how clean inputs look. "
        "A near miss for a name of Kubernetes is the error `RULE_MISSPELT`."
    )
