"""Decides what a run does, on the controller. Everything here is pure: facts and settings go in, and a plan comes out.

Start with `plan`, which ends in `schedule`. For a rotation, read `phases` first and then `rotation`.
"""
