"""Support for check mode and diff mode."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Predicts the changes and makes none.
    support: full
  diff_mode:
    description: Shows each change. Secret values are never shown.
    support: full
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: Only reads, and so runs the same in check mode.
    support: full
  diff_mode:
    description: There is no change to show.
    support: N/A
    details: The module only reads.
"""
