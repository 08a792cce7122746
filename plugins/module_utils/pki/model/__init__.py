"""Defines the PKI's data, and does nothing with it.

`layout` says what a cluster should have, and `facts` what a host has. `calls` carry `plans` and `restarts` to the
hosts, and `stored` is kept on disk. All of it is public, since Ansible prints it at -vvv.
"""
