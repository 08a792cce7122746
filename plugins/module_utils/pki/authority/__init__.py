"""Works with the CA keys on the authority: it signs, records a rotation's stage, admits one run, and backs up."""
