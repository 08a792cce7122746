---
namespace: keelson
name: cluster
version: 0.3.0
readme: README.md
authors:
  - The keelson.cluster maintainers
description: Kubernetes PKI, Secrets from Vault or luxfi/kms, Cloudflare tunnels, manifest audits and Argo CD adoption proofs.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - security
  - kubernetes
  - pki
  - secrets
dependencies: {}
repository: ""  # `make dist` fills this in.
build_ignore:
  - .*
  - "*/__pycache__"
  - build
  - dist
  - tests
  - tools
  - docs/development.md
  - Makefile
  - pyproject.toml
  - requirements-dev.*
