---
# Ansible takes no statistics from a failed task, so this one makes the failures an artifact for AWX's notification.
- name: Publish the failures
  keelson.cluster.fleet: {do: publish}
  tags: "{{ ['always'] if awx_job_id is defined else ['never'] }}"
