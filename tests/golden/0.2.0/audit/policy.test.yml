---
version: 1
policies: [policy.yml]
packs: [references]
kubernetes_version: "1.34"
anchors:
  - &pod {apiVersion: v1, kind: Pod, metadata: {name: a}}
tests:
  - name: The host's processes are found, and what a maker makes is not missing
    files: [manifests.yml]
    gives: [POD_SHARES_PROCESSES]
    does_not_give: [SECRET_MISSING]
  - name: A pod of its own passes
    objects:
      - {<<: *pod, spec: {hostPID: false}}
    does_not_give: [POD_SHARES_PROCESSES]
