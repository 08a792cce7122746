---
# Put the collection's tarball beside this file, then: ansible-builder build -t YOUR_REGISTRY/keelson-ee
version: 3
images:
  base_image:
    name: YOUR_REGISTRY/centos:stream10  # or another base with dnf and Python 3.11 or later
dependencies:
  python_interpreter:
    package_system: python3
    python_path: /usr/bin/python3
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner
  system: [git-core, openssh-clients]  # add kustomize and helm if you render with them
  galaxy:
    collections:
      - {name: /build/keelson-cluster-0.2.0.tar.gz, type: file}
additional_build_files:
  - {src: keelson-cluster-0.2.0.tar.gz, dest: .}
