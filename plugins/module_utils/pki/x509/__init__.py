"""Reads and makes keys, certificates and kubeconfigs. It knows no host and no file."""
