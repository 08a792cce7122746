---
# Generated from the module's documentation by `make format`.
argument_specs:
  main:
    short_description: Prove that Argo CD took a running workload over and changed nothing
    description:
      - Calls M(keelson.cluster.argocd_adoption_proof), and registers C(adoption_result).
    author: The keelson.cluster maintainers
    options:
      adoption_contract:
        description:
          - What is to be proven, as described in C(docs/adoption.md). Give this, O(adoption_contract_file) or O(adoption_folder).
        type: dict
      adoption_contract_file:
        description:
          - The contract as a JSON file, or as YAML if it is named so.
        type: path
      adoption_folder:
        description:
          - A folder that M(keelson.cluster.argocd_adoption_rehearsal) has filled, with a subfolder for each Application.
          - Each is proven with its contract and its baseline, and its receipt and its observation are saved beside
            those.
        type: path
      adoption_observation_file:
        description:
          - Verify this saved observation, and contact nothing.
        type: path
      adoption_at:
        description:
          - Verify O(adoption_observation_file) as if at this RFC 3339 time. The receipt then says C(replayed).
        type: str
      adoption_baseline_file:
        description:
          - A baseline from before the sync, to prove that nothing was changed, recreated or rolled out.
        type: path
      adoption_take_baseline:
        description:
          - Rehearse the sync and write O(adoption_baseline_file), in place of making a proof.
          - The task fails if the sync would change anything, or is not understood.
          - An existing file is brought up to date until a sync has run, and is kept from then on.
        type: bool
        default: false
      adoption_save_receipt:
        description:
          - A file for the receipt, verified or not.
        type: path
      adoption_save_observation:
        description:
          - A file for the observation.
        type: path
      adoption_signing_key:
        description:
          - A secret that signs a collected observation, and that a saved one must have been signed with.
          - It also keys the digests in a baseline, whose proof then needs it too.
        type: str
        no_log: true
      adoption_fail_unverified:
        description:
          - Whether an unverified proof, or a failed rehearsal, fails the task.
        type: bool
        default: true
      adoption_argocd_kubeconfig:
        description:
          - The kubeconfig of Argo CD's cluster, if that is not the workload's.
        type: path
      adoption_argocd_kubeconfig_content:
        description:
          - The same, as text.
        type: str
        no_log: true
      adoption_argocd_context:
        description:
          - The context of Argo CD's cluster, by default in the workload's kubeconfig.
        type: str
      adoption_repository:
        description:
          - A local clone to take the pinned commit from. Its work tree is never read.
          - By default git fetches the commit from the source's URL, with its own credentials.
        type: path
      adoption_repositories:
        description:
          - Local clones by their sources' URLs, for an Application that has several.
        type: dict
      adoption_base:
        description:
          - The folder that relative clones and files are in, other than kubeconfigs. By default the playbook's.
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
            description: In place of O(adoption_repository).
            type: path
          observation_file:
            description: In place of O(adoption_observation_file).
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
