"""Turns a task's entries and the cluster's KMSSecret resources into sources, within their authors' bounds."""
