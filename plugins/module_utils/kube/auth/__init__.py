"""Turns a kubeconfig's user into credentials, as kubectl does."""
