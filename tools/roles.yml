---
# What generate_roles.py cannot learn from a module and from fleet/roles.py:
#   options:  variables of the role's own, or fields that replace those of a generated one
#   calls:    for each task file, its calls of the module in order, with the options that a call goes `without`
#             (or the name of their list in fleet/roles.py),
#             and the expressions that it uses `instead` of a variable
kms:
  short_description: Keep Kubernetes Secrets equal to paths in a secret store
  description:
    - Calls M(keelson.cluster.kms_secret_sync), and registers C(kms_result).
    - Set the connection with C(module_defaults) for C(group/keelson.cluster.kubernetes).
  calls:
    main.yml:
      # The role reads the emergency's path itself, since not even -e kms_only_path may widen what passes the audit.
      - instead:
          only_path: reconcile_emergency_path | default(kms_only_path) | default(omit)
          emergency: reconcile_emergency_path is defined or kms_emergency | default(false) | bool

audit:
  short_description: Check manifests, rendered trees and live objects against rules
  description:
    - Calls M(keelson.cluster.manifest_audit), prints a line for each finding, and registers C(audit_result).
  calls:
    run.yml:
      - instead: {cluster: inventory_hostname, clusters: ansible_play_hosts_all}

tunnel:
  short_description: Publish Services under public hostnames, through Cloudflare tunnels
  description:
    - Calls M(keelson.cluster.cloudflare_tunnel), and registers C(tunnel_result) and C(tunnel_resources_result).
  options:
    tunnel_name:
      description: The tunnel's name. Without it, no tunnel of the task's own is reconciled.
    tunnel_resources:
      description: Also reconcile the CloudflareTunnel resources, each with its own credentials.
  calls:
    declared.yml:
      - without: ONLY_FOR_TUNNEL_RESOURCES
    resources.yml:
      - without: ONLY_FOR_DECLARED_TUNNELS
        instead: {resources: "true"}

adoption:
  short_description: Prove that Argo CD took a running workload over and changed nothing
  description:
    - Calls M(keelson.cluster.argocd_adoption_proof), and registers C(adoption_result).
  options:
    adoption_proofs:
      description: Several proofs in place of one, whose results are registered as C(adoption_results).
      type: list
      elements: dict
      options:
        contract_file: {description: As O(adoption_contract_file)., type: path, required: true}
        repository: {description: In place of O(adoption_repository)., type: path}
        observation_file: {description: In place of O(adoption_observation_file)., type: path}
        baseline_file: {description: As O(adoption_baseline_file)., type: path}
        save_receipt: {description: As O(adoption_save_receipt)., type: path}
        save_observation: {description: As O(adoption_save_observation)., type: path}
  calls:
    one.yml:
      - {}
    several.yml:
      - without: [contract]
        instead:
          contract_file: item.contract_file
          repository: item.repository | default(adoption_repository) | default(omit)
          observation_file: item.observation_file | default(adoption_observation_file) | default(omit)
          baseline_file: item.baseline_file | default(omit)
          save_receipt: item.save_receipt | default(omit)
          save_observation: item.save_observation | default(omit)
