---
- name: Install the CRDs, accounts and bindings
  keelson.cluster.cluster_prepare:
    bind_admins: "{{ prepare_bind_admins }}"
    accounts: "{{ prepare_accounts }}"
    proof_namespaces: "{{ prepare_proof_namespaces }}"
    nixos_rbac: "{{ pki_layout | default('') == 'nixos' }}"
  register: prepare_result
