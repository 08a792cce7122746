---
- id: keelson-audit
  name: Audit Kubernetes manifests
  description: Runs the audit with the settings in audit.yml. It needs ansible-core and the collection keelson.cluster.
  entry: env ANSIBLE_STDOUT_CALLBACK=keelson.cluster.brief ansible-playbook -i localhost, keelson.cluster.audit
  args: [-e, "@audit.yml"]
  language: system
  pass_filenames: false
  always_run: true
