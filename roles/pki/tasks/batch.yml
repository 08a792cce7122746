---
# Ansible runs includes in the order in which hosts first ask for them. So that this is the order of the batches, every
# host includes this file for every batch, and only then sees whether it is in it.
- name: Take the turn
  ansible.builtin.include_tasks: renew_host.yml
  when: inventory_hostname in pki_batch
