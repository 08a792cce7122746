---
- name: Prove each adoption
  keelson.cluster.argocd_adoption_proof:
    # Generated from the module's documentation by `make format`.
    contract_file: "{{ item.contract_file }}"
    folder: "{{ adoption_folder | default(omit) }}"
    observation_file: "{{ item.observation_file | default(adoption_observation_file) | default(omit) }}"
    at: "{{ adoption_at | default(omit) }}"
    baseline_file: "{{ item.baseline_file | default(omit) }}"
    take_baseline: "{{ adoption_take_baseline | default(omit) }}"
    save_receipt: "{{ item.save_receipt | default(omit) }}"
    save_observation: "{{ item.save_observation | default(omit) }}"
    signing_key: "{{ adoption_signing_key | default(omit) }}"
    fail_unverified: "{{ adoption_fail_unverified | default(omit) }}"
    argocd_kubeconfig: "{{ adoption_argocd_kubeconfig | default(omit) }}"
    argocd_kubeconfig_content: "{{ adoption_argocd_kubeconfig_content | default(omit) }}"
    argocd_context: "{{ adoption_argocd_context | default(omit) }}"
    repository: "{{ item.repository | default(adoption_repository) | default(omit) }}"
    repositories: "{{ adoption_repositories | default(omit) }}"
    chdir: "{{ adoption_base | default(omit) }}"
  loop: "{{ adoption_proofs }}"
  loop_control:
    label: "{{ item.contract_file }}"
  register: adoption_results
