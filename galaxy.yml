---
namespace: keelson
name: cluster
version: 0.1.0
readme: README.md
authors:
  - The keelson.cluster maintainers
description: Cluster PKI and Secrets from a KMS for Kubernetes, exact, idempotent and silent about secrets.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - security
  - kubernetes
  - pki
  - secrets
dependencies: {}
repository: ""
build_ignore:
  - .*
  - "*/__pycache__"
  - build
  - tests
  - tools
  - Makefile
  - pyproject.toml
  - requirements-dev.*
