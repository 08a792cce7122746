---
- name: Renew the pods' tokens, after {{ pki_phase.name }}
  keelson.cluster.pki_restart:
    step: tokens
    restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] }}"
    commands: "{{ pki_host_settings.actions }}"
    old_key_id: "{{ pki_planned.token_renewals[inventory_hostname] }}"
  when: inventory_hostname in pki_planned.token_renewals

- name: Take the nodes' kube-proxy in batches
  ansible.builtin.include_tasks: proxy_batch.yml
  loop: "{{ pki_planned.proxy_batches[pki_planned.asked_by[inventory_hostname]] }}"
  loop_control:
    loop_var: pki_batch

- name: Update and check the cluster, to finish {{ pki_phase.name }}
  keelson.cluster.pki_cluster:
    cluster_plan: "{{ pki_cluster_plan }}"
    settings: "{{ pki_host_settings }}"
  when: inventory_hostname in pki_planned.cluster_plans and pki_cluster_plan.hosts is subset(ansible_play_hosts)
