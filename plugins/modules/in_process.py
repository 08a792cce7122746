#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: in_process
short_description: Run another module of this collection in Ansible's own worker (private)
version_added: 0.3.0
description:
  - This only documents an action plugin, to which C(meta/runtime.yml) routes several modules. No task can call it.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
"""

EXAMPLES = r"""
- name: Use a module that it serves
  keelson.cluster.manifest_audit:
    paths: [deploy]
    packs: [schema]
"""
