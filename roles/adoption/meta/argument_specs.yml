---
argument_specs:
  main:
    short_description: Prove that Argo CD took a running workload over and changed nothing
    description:
      - Calls M(keelson.cluster.argocd_adoption_proof), which describes each option in full, and registers
        C(adoption_result).
    author: The keelson.cluster maintainers
    options:
      adoption_contract:
        description: The contract.
        type: dict
      adoption_contract_file:
        description: Or its file.
        type: path
      adoption_repository:
        description: A local clone that has the pinned commit.
        type: path
      adoption_repositories:
        description: Local clones by their sources' URLs.
        type: dict
      adoption_argocd_kubeconfig:
        description: The kubeconfig of Argo CD's cluster.
        type: path
      adoption_argocd_context:
        description: The context of Argo CD's cluster.
        type: str
      adoption_observation_file:
        description: A saved observation to verify offline.
        type: path
      adoption_at:
        description: The time at which to replay it.
        type: str
      adoption_baseline_file:
        description: A baseline from before the sync.
        type: path
      adoption_take_baseline:
        description: Write the baseline in place of making a proof.
        type: bool
      adoption_save_receipt:
        description: A file for the receipt.
        type: path
      adoption_save_observation:
        description: A file for the observation.
        type: path
      adoption_signing_key:
        description: A secret that signs observations.
        type: str
        no_log: true
      adoption_fail_unverified:
        description: Whether an unverified proof fails.
        type: bool
      adoption_base:
        description: The folder that relative files are in.
        type: path
      adoption_proofs:
        description: Several proofs in place of one, whose results are registered as C(adoption_results).
        type: list
        elements: dict
        options:
          contract_file:
            description: As O(adoption_contract_file).
            type: path
            required: true
          repository:
            description: As O(adoption_repository).
            type: path
          baseline_file:
            description: As O(adoption_baseline_file).
            type: path
          save_receipt:
            description: As O(adoption_save_receipt).
            type: path
          save_observation:
            description: As O(adoption_save_observation).
            type: path
