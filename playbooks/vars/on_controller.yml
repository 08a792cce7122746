---
# As variables, since an inventory's variables outrank a play's keywords.
ansible_connection: local
ansible_become: false
ansible_python_interpreter: "{{ ansible_playbook_python }}"
