---
- name: Prove each adoption
  keelson.cluster.argocd_adoption_proof:
    contract_file: "{{ item.contract_file | default(omit) }}"
    repository: "{{ item.repository | default(omit) }}"
    baseline_file: "{{ item.baseline_file | default(omit) }}"
    save_receipt: "{{ item.save_receipt | default(omit) }}"
    save_observation: "{{ item.save_observation | default(omit) }}"
    repositories: "{{ adoption_repositories | default(omit) }}"
    argocd_kubeconfig: "{{ adoption_argocd_kubeconfig | default(omit) }}"
    argocd_context: "{{ adoption_argocd_context | default(omit) }}"
    take_baseline: "{{ adoption_take_baseline | default(omit) }}"
    signing_key: "{{ adoption_signing_key | default(omit) }}"
    fail_unverified: "{{ adoption_fail_unverified | default(omit) }}"
    chdir: "{{ adoption_base | default(omit) }}"
  loop: "{{ adoption_proofs }}"
  loop_control:
    label: "{{ item.contract_file }}"
  register: adoption_results
