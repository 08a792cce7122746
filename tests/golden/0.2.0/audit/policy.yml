---
version: 1
makers:
  - {group: example.com, kind: Maker, makes: Secret, name: metadata.name}
rules:
  - code: POD_SHARES_PROCESSES
    match: {kind: Pod}
    expect:
      - {path: spec.hostPID, equals: false}
