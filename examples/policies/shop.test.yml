---
version: 1
policies: [shop.yml]
anchors:
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: a}
tests:
  - name: A large memory limit is found
    objects:
      - {<<: *pod, spec: {containers: [{name: a, resources: {limits: {memory: 1Gi}}}]}}
    gives: [MEMORY_TOO_HIGH]
  - name: The limit itself passes
    objects:
      - {<<: *pod, spec: {containers: [{name: a, resources: {limits: {memory: 512Mi}}}]}}
    does_not_give: [MEMORY_TOO_HIGH]
  - name: One replica is too few
    objects:
      - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}
    gives: [SHOP_NOT_AVAILABLE]
