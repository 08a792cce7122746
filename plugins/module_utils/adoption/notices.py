"""Lists the warnings of the adoption."""

from __future__ import annotations

from ..core.notices import NoticeCode


class AdoptionCode(NoticeCode):
    ADOPTION_RELAXED = (
        "A drafted contract relaxes the proof, because you asked for that or the Application needs it. A draft proves "
        "nothing yet, and each receipt lists its relaxations."
    )
    ADOPTION_HOOKS = (
        "The source has hooks, and the rehearsal is of a sync with Apply Only, which skips them. If one runs, the "
        "proof fails."
    )
    ADOPTION_AUTOMATED = (
        "The Application syncs by itself. The rehearsal holds for that sync too, but the proof fails until automation "
        "is off."
    )
    ADOPTION_UNMARKED = (
        "The sync is harmless, but may not put Argo CD's mark on every object. The proof fails until a sync has "
        "done so."
    )
    ADOPTION_EXTRA_FIELDS = (
        "An object has fields that git lacks, and that the sync leaves alone. The proof fails until git has them or "
        "the contract ignores them."
    )
    ADOPTION_EXCLUDED = "Git has objects of a kind that Argo CD excludes. The sync leaves them alone."
    ADOPTION_BRANCH = (
        "The Application follows a branch or a tag, and the verdict is about the commit that it names now. If it moves "
        "before the sync, the proof fails."
    )
    ADOPTION_OLD_BASELINE = (
        "A baseline of format 1 was kept, since it does not say whether a sync has run. It still serves a proof, "
        "whose receipt lists what it lacks."
    )
