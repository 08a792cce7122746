"""Reads YAML and JSON manifests as kubectl would, with the line of each value, and runs Helm and kustomize."""
