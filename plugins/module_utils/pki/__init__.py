"""Makes, renews and rotates the keys and certificates of Kubernetes clusters.

One host, the authority, keeps the CA keys and signs for the others. `run` takes a job through these steps:

1. Each host reports public facts about its folder (`host.inspect`).
2. The controller plans a phase for the whole inventory, as rounds of calls (`planning`). A dry run ends here.
3. Each host makes new keys, and asks for their certificates (`host.request`).
4. The authority signs what the plan lists (`authority.sign`).
5. Each host checks what it got, and swaps it in (`host.install`).

A renewal also restarts the components that read the changed files (`restart`). A rotation repeats all of that for each
of its stages (`planning.phases`). This package runs on the nodes, so it needs only Python 3.9, cryptography and PyYAML.
"""
