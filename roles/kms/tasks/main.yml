---
- name: Sync Secrets from the KMS
  keelson.cluster.kms_secret_sync:
    secrets: "{{ kms_secrets | default(omit) }}"
    resources: "{{ kms_resources | default(omit) }}"
    namespace: "{{ kms_namespace | default(omit) }}"
    label_selector: "{{ kms_label_selector | default(omit) }}"
    endpoint: "{{ kms_endpoint | default(omit) }}"
    zap_port: "{{ kms_zap_port | default(omit) }}"
    kms_ca_cert: "{{ kms_ca_cert | default(omit) }}"
    kms_timeout: "{{ kms_timeout | default(omit) }}"
    node_id: "{{ kms_node_id | default(omit) }}"
    take_over: "{{ kms_take_over | default(omit) }}"
    allow_cross_namespace: "{{ kms_allow_cross_namespace | default(omit) }}"
    allow_key_loss: "{{ kms_allow_key_loss | default(omit) }}"
  register: kms_result
