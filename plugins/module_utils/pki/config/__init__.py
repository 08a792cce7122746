"""Checks a host's inventory variables, and works out the files, restarts and health checks that follow from them."""
