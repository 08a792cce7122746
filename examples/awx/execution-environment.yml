---
# Put the collection's tarball beside this file, then: ansible-builder build -t YOUR_REGISTRY/keelson-ee
version: 3
images:
  base_image:
    name: YOUR_REGISTRY/centos:stream10  # Any base with dnf and Python 3.11 or later will do.
dependencies:
  python_interpreter:
    package_system: python3
    python_path: /usr/bin/python3
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  system: [git-core, openssh-clients]
  galaxy:
    collections:
      - {name: /build/keelson-cluster-0.3.0.tar.gz, type: file}
additional_build_files:
  - {src: keelson-cluster-0.3.0.tar.gz, dest: .}
# The audit and the proof render with helm and kustomize. Choose the versions that your Argo CD or Flux has.
additional_build_steps:
  append_builder:
    - RUN $PKGMGR install -y golang
    - ENV GOBIN=/renderers GOTOOLCHAIN=auto CGO_ENABLED=0
    - RUN go install helm.sh/helm/v4/cmd/helm@v4.2.0
    - RUN go install sigs.k8s.io/kustomize/kustomize/v5@v5.8.1
  append_final:
    - COPY --from=builder /renderers/helm /renderers/kustomize /usr/local/bin/
