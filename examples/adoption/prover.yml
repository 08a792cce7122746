---
# An account that can make proofs for the namespace `shop`, and cannot write.
# A dry run needs the verb `patch`, so the admission policy is what takes the writing away. Apply it all together.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keelson-prover-dry-run-only
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE, CONNECT]
  matchConditions:
    - name: is-the-prover
      expression: request.userInfo.username == 'system:serviceaccount:argocd:keelson-prover'
  validations:
    - expression: request.dryRun == true
      message: keelson-prover may only make dry runs.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keelson-prover-dry-run-only
spec:
  policyName: keelson-prover-dry-run-only
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-prover
  namespace: argocd
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-prover
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}  # only for a contract with estate_ip
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [get]}
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    resourceNames: [argocd-application-controller]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-prover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-prover}
subjects:
  - {kind: ServiceAccount, name: keelson-prover, namespace: argocd}
---
# List the workload's kinds. Never grant `patch` on admissionregistration.k8s.io: no admission policy guards that.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keelson-prover
  namespace: shop
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, patch]}  # this one alone, for managedNamespaceMetadata
  - {apiGroups: [""], resources: [services, configmaps, secrets, serviceaccounts], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [get, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list]}  # hooks
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keelson-prover
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keelson-prover}
subjects:
  - {kind: ServiceAccount, name: keelson-prover, namespace: argocd}
