"""Lets a host get and renew its certificates from a cfssl signer with a token, without a playbook run."""
