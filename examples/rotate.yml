---
- name: Rotate the cache's password, as in `ansible-playbook examples/rotate.yml -e rotation=2026-Q4`
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Replace it, unless that rotation has happened
      keelson.cluster.kms_secret:
        store: vault
        path: secret/shop/cache
        generate: [PASSWORD]
        rotation: "{{ rotation }}"
