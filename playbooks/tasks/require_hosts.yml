---
# A play that matches no host succeeds, so one that matches any has to notice.
- name: Require a host to act on  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: No host of this run is {{ wanted_description }}. Check the inventory (-i) and any --limit.
  when: wanted_hosts | intersect(ansible_play_hosts_all) | length == 0
  run_once: true
