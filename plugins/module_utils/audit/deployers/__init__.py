"""Finds what a repository deploys, and renders it as Flux and Argo CD would."""
