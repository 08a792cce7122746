---
namespace: keelson
name: cluster
version: 0.1.0
readme: README.md
authors:
  - The keelson.cluster maintainers
description: Kubernetes PKI, Secrets from a KMS, Cloudflare tunnels, manifest audits and Argo CD adoption proofs.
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
  - docs/development.md
  - Makefile
  - pyproject.toml
  - requirements-dev.*
