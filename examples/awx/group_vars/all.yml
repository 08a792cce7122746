---
keelson_volume: /var/lib/keelson
reconcile_report: "{{ keelson_volume }}/reports/{{ awx_job_id | default('by-hand') }}.html"
