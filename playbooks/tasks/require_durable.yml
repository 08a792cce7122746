---
# The image has no such folder, so it exists only where a volume is mounted.
- name: Require a home that outlives an AWX job
  ansible.builtin.fail:
    msg: >-
      {{ durable_strays | join(', ') }} would die with this job's pod.
      Mount a volume at keelson_volume ({{ durable_home }}), and keep files below it.
  vars:
    durable_home: "{{ keelson_volume | default('/var/lib/keelson') | realpath }}"
    durable_wanted: "{{ durable_files | select | map('realpath') }}"
    durable_strays: >-
      {{ durable_wanted | reject('match', durable_home | regex_escape ~ '(/|$)') if durable_home is directory else durable_wanted }}
  when: awx_job_id is defined and durable_strays | length > 0
