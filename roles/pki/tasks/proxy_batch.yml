---
- name: Restart kube-proxy
  keelson.cluster.pki_restart:
    step: proxy
    restart_plan: "{{ pki_planned.restart_plans[inventory_hostname] }}"
    pod_restarts: "{{ pki_cluster_plan.pod_restarts }}"
  when: inventory_hostname in pki_batch and pki_cluster_plan.hosts is subset(ansible_play_hosts)
