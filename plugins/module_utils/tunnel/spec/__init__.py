"""Describes and checks a wanted tunnel: its rules, their services and its owner."""
