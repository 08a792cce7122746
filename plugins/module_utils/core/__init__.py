"""Holds what every job needs and what knows no job: errors, outcomes, the retry loop, deadlines and atomic files."""
