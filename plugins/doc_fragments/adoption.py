"""The options that reach Argo CD and an Application's sources."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  argocd_kubeconfig:
    description: The kubeconfig of Argo CD's cluster, if that is not the workload's.
    type: path
  argocd_kubeconfig_content:
    description: The same, as text.
    type: str
  argocd_context:
    description: The context of Argo CD's cluster, by default in the workload's kubeconfig.
    type: str
  repository:
    description:
      - A local clone to take the pinned commit from. Its work tree is never read.
      - By default git fetches the commit from the source's URL, with its own credentials.
    type: path
  repositories:
    description: Local clones by their sources' URLs, for an Application that has several.
    type: dict
  chdir:
    description: The folder that relative clones and files are in, other than kubeconfigs. By default the playbook's.
    type: path
requirements:
  - git, and kustomize or helm if the source needs them
"""
