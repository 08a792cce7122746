---
# Text tagged !unsafe is AWX's own template language. The artifact keelson_failures has each host's cause and fix.
keelson_failure_line: !unsafe "{{ job_friendly_name }} #{{ job.id }} '{{ job.name }}' {{ job.status }}: {{ url }}\
  {% for host, why in job.get('artifacts', {}).get('keelson_failures', {}).items() %} \
  {{ host }}: {{ why.split() | join(' ') }}{% endfor %}"

keelson_failure_bodies:
  email: !unsafe |-
    {{ job_friendly_name }} #{{ job.id }} '{{ job.name }}' {{ job.status }}: {{ url }}
    {% for host, why in job.get('artifacts', {}).get('keelson_failures', {}).items() %}
    {{ host }}: {{ why }}
    {% endfor %}
  json: !unsafe >-
    {"failures": {{ job.get('artifacts', {}).get('keelson_failures', {}) | tojson }}, {{ job_metadata[1:] }}

# AWX fills in these fields, and awx.awx would take their absence for a change.
keelson_notification_defaults:
  webhook: {http_method: POST, disable_ssl_verification: false, username: "", password: ""}
  email: {timeout: 30}
  awssns: {aws_region: "", aws_access_key_id: "", aws_secret_access_key: "", aws_session_token: "", sns_topic_arn: ""}
