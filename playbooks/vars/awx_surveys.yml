---
# What a failure's advice can tell a user to set for one run. Whoever may launch a job can set these and nothing else,
# since a free variable could send the job's credentials to another server.
keelson_question: &question {type: text, required: false}

keelson_cluster_questions:
  - {<<: *question, variable: reconcile_clusters, question_name: "Only these clusters, with commas between them"}
  - {<<: *question, variable: cluster_other_names, question_name: cluster_other_names}

keelson_emergency_questions:
  - {variable: reconcile_emergency_path, question_name: The path in the store, type: text, required: true}
  - {variable: reconcile_emergency_reason, question_name: Why, type: text, required: true}

keelson_secret_questions:
  - {<<: *question, variable: kms_take_over, question_name: kms_take_over}
  - {<<: *question, variable: kms_allow_key_loss, question_name: kms_allow_key_loss}
  - {<<: *question, variable: kms_allow_replace, question_name: kms_allow_replace}
  - {<<: *question, variable: kms_allow_deletion, question_name: kms_allow_deletion}
  - {<<: *question, variable: kms_allow_old_values, question_name: kms_allow_old_values}
  - {<<: *question, variable: kms_allow_skipped_names, question_name: kms_allow_skipped_names}
  - {<<: *question, variable: kms_allow_bad_certificate, question_name: kms_allow_bad_certificate}
  - {<<: *question, variable: kms_allow_pinned, question_name: kms_allow_pinned}
  - {<<: *question, variable: kms_allow_cross_namespace, question_name: kms_allow_cross_namespace}
  - {<<: *question, variable: kms_allow_shared_mnemonic, question_name: kms_allow_shared_mnemonic}
  - {<<: *question, variable: kms_restart_timeout, question_name: kms_restart_timeout}

keelson_tunnel_questions:
  - {<<: *question, variable: tunnel_take_over, question_name: tunnel_take_over}
  - {<<: *question, variable: tunnel_allow_removal, question_name: tunnel_allow_removal}
  - {<<: *question, variable: tunnel_allow_stranding, question_name: tunnel_allow_stranding}
  - {<<: *question, variable: tunnel_allow_access_removal, question_name: tunnel_allow_access_removal}
  - {<<: *question, variable: tunnel_allow_everyone, question_name: tunnel_allow_everyone}
  - {<<: *question, variable: tunnel_allow_unserved, question_name: tunnel_allow_unserved}
  - {<<: *question, variable: tunnel_allow_container_overrides, question_name: tunnel_allow_container_overrides}
  - {<<: *question, variable: tunnel_replace_catch_all, question_name: tunnel_replace_catch_all}
  - {<<: *question, variable: tunnel_max_removals, question_name: tunnel_max_removals}
  - {<<: *question, variable: tunnel_max_teardowns, question_name: tunnel_max_teardowns}
  - {<<: *question, variable: tunnel_drop_connections, question_name: tunnel_drop_connections}
  - {<<: *question, variable: tunnel_wait_timeout, question_name: tunnel_wait_timeout}

keelson_proof_questions:
  - {<<: *question, variable: adoption_take_baseline, question_name: adoption_take_baseline}

keelson_renewal_questions:
  - {<<: *question, variable: pki_break_lock, question_name: pki_break_lock}
  - {<<: *question, variable: pki_accept, question_name: pki_accept}
  - {<<: *question, variable: pki_rejoin, question_name: pki_rejoin}
  - {<<: *question, variable: pki_take_over, question_name: pki_take_over}
  - {<<: *question, variable: pki_drop_sans, question_name: pki_drop_sans}
  - {<<: *question, variable: pki_allow_downtime, question_name: pki_allow_downtime}
  - {<<: *question, variable: pki_restart_pods, question_name: pki_restart_pods}
  - {<<: *question, variable: pki_ignore_pods, question_name: pki_ignore_pods}
  - {<<: *question, variable: pki_ignore_tokens, question_name: pki_ignore_tokens}
  - {<<: *question, variable: pki_ignore_nodes, question_name: pki_ignore_nodes}
  - {<<: *question, variable: pki_timeout, question_name: pki_timeout}
