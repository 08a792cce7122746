---
- name: Prove the adoption
  keelson.cluster.argocd_adoption_proof:
    # Generated from the module's documentation by `make format`.
    contract: "{{ adoption_contract | default(omit) }}"
    contract_file: "{{ adoption_contract_file | default(omit) }}"
    folder: "{{ adoption_folder | default(omit) }}"
    observation_file: "{{ adoption_observation_file | default(omit) }}"
    at: "{{ adoption_at | default(omit) }}"
    baseline_file: "{{ adoption_baseline_file | default(omit) }}"
    take_baseline: "{{ adoption_take_baseline | default(omit) }}"
    save_receipt: "{{ adoption_save_receipt | default(omit) }}"
    save_observation: "{{ adoption_save_observation | default(omit) }}"
    signing_key: "{{ adoption_signing_key | default(omit) }}"
    fail_unverified: "{{ adoption_fail_unverified | default(omit) }}"
    argocd_kubeconfig: "{{ adoption_argocd_kubeconfig | default(omit) }}"
    argocd_kubeconfig_content: "{{ adoption_argocd_kubeconfig_content | default(omit) }}"
    argocd_context: "{{ adoption_argocd_context | default(omit) }}"
    repository: "{{ adoption_repository | default(omit) }}"
    repositories: "{{ adoption_repositories | default(omit) }}"
    chdir: "{{ adoption_base | default(omit) }}"
  register: adoption_result
