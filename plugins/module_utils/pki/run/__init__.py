"""Runs a job. Python decides the order, and Ansible only carries each call to its host.

On the controller, `conductor` plans the next rounds of calls, and `carrier` makes one host's call. They share what they
know through `journal`. On the host, `steps` does what the call asks.
"""
