---
- name: Prove one
  ansible.builtin.import_tasks: one.yml
  when: adoption_proofs is undefined

- name: Prove several
  ansible.builtin.include_tasks: several.yml
  when: adoption_proofs is defined

- name: Show the verdict
  ansible.builtin.debug:
    msg:
      - "{{ adoption_result.receipt.status }}: {{ adoption_result.receipt.failure_codes | default([adoption_result.receipt.application]) | join(', ') }}"
      - "relaxations: {{ adoption_result.receipt.relaxations | default([]) | join(', ') or 'none' }}"
      - "not covered: {{ adoption_result.receipt.not_covered | default([]) | join(' ') or 'nothing' }}"
  when: adoption_result.receipt is defined

- name: Show the table
  ansible.builtin.debug:
    msg: "{{ adoption_result.lines }}"
  when: adoption_result.lines is defined
