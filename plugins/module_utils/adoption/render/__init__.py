"""Renders an Application's sources at their pinned revisions, as Argo CD would."""
