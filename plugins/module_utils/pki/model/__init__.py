"""Defines the PKI's data, and does nothing with it.

`layout` says what a cluster should have, and `facts` what a host has. `plans` and `restarts` travel between tasks, and
`stored` is kept on disk. All of it is public, since Ansible prints it at -vvv.
"""
