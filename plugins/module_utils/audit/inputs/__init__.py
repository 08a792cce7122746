"""Gathers the objects to audit, from files, rendered trees and a live cluster."""
