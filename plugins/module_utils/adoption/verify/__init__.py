"""Judges an observation against its contract, with no I/O. `checks` lists what is judged, and `verdict` makes the
receipt.
"""
