"""Speaks ZAP, the binary protocol of luxfi/kms, in each of its generations.

`wire` frames the messages, `sealing` and `identity` protect them, and `store` words the calls that read and write
values.
"""
