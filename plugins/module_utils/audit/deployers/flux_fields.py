"""Classifies each field of Flux's objects. A test holds the tables to Flux's own CRDs.

A deployer that sets any other field is not judged. What is suspended is judged as it would be once it is resumed.
"""

from __future__ import annotations

from ...manifests.field_tables import Effect, rows

MODELLED, NONE, NOT_MODELLED = Effect.MODELLED, Effect.NONE, Effect.NOT_MODELLED

_IMAGE, _REFERENCE = "name newName newTag digest", "apiVersion kind name namespace"
_PACE = "disableOpenAPIValidation disableTakeOwnership disableWait disableWaitForJobs remediation strategy timeout"

KUSTOMIZATION_FIELDS = {
    **rows(MODELLED, "spec.", "path targetNamespace namePrefix nameSuffix components ignoreMissingComponents"),
    **rows(MODELLED, "spec.", "buildMetadata kubeConfig patches.patch patches.target"),
    **rows(MODELLED, "spec.sourceRef.", _REFERENCE),
    **rows(MODELLED, "spec.images.", _IMAGE),
    **rows(MODELLED, "spec.commonMetadata.", "labels annotations"),
    **rows(MODELLED, "spec.postBuild.", "substitute substituteStrategy"),
    **rows(MODELLED, "spec.postBuild.substituteFrom.", "kind name optional"),
    **rows(NONE, "spec.", "decryption deletionPolicy dependsOn force healthCheckExprs healthChecks ignore interval"),
    **rows(NONE, "spec.", "prune retryInterval serviceAccountName suspend timeout wait"),
}
RELEASE_FIELDS = {
    **rows(MODELLED, "spec.", "releaseName targetNamespace values kubeConfig postRenderStrategy test.enable"),
    **rows(MODELLED, "spec.chart.spec.", "chart version valuesFiles ignoreMissingValuesFiles"),
    **rows(MODELLED, "spec.chart.spec.sourceRef.", _REFERENCE),
    **rows(MODELLED, "spec.chartRef.", _REFERENCE),
    **rows(MODELLED, "spec.valuesFrom.", "kind name valuesKey targetPath literal optional"),
    **rows(MODELLED, "spec.commonMetadata.", "labels annotations"),
    **rows(MODELLED, "spec.postRenderers.kustomize.patches.", "patch target"),
    **rows(MODELLED, "spec.postRenderers.kustomize.images.", _IMAGE),
    **rows(MODELLED, "spec.install.", "crds skipCRDs disableHooks disableSchemaValidation"),
    **rows(MODELLED, "spec.upgrade.", "crds disableHooks"),
    **rows(NOT_MODELLED, "spec.upgrade.", "preserveValues"),  # The values then depend on earlier releases.
    **rows(NONE, "spec.install.", f"{_PACE} serverSideApply createNamespace replace"),
    **rows(NONE, "spec.upgrade.", f"{_PACE} serverSideApply chartNameChangeStrategy cleanupOnFail force"),
    **rows(NONE, "spec.upgrade.", "disableSchemaValidation"),
    **rows(NONE, "spec.chart.", "metadata spec.interval spec.reconcileStrategy spec.verify"),
    **rows(NONE, "spec.test.", "filters ignoreFailures timeout"),
    **rows(NONE, "spec.", "dependsOn driftDetection healthCheckExprs interval maxHistory persistentClient rollback"),
    **rows(NONE, "spec.", "serviceAccountName storageNamespace suspend timeout uninstall waitStrategy"),
}
# Only the beta versions have these.
FORMER_FIELDS = {
    **rows(MODELLED, "spec.", "patchesStrategicMerge patchesJson6902 chart.spec.valuesFile"),
    **rows(MODELLED, "spec.postRenderers.kustomize.", "patchesStrategicMerge patchesJson6902"),
    **rows(NONE, "spec.", "validation"),
}
# The logins that these name are never used. Helm has the user's own.
_ACCESS = "certSecretRef insecure interval provider secretRef suspend timeout"
HELM_REPOSITORY_FIELDS = {
    **rows(MODELLED, "spec.", "url type"),
    **rows(NONE, "spec.", f"{_ACCESS} accessFrom passCredentials"),
}
OCI_REPOSITORY_FIELDS = {
    **rows(MODELLED, "spec.", "url ref.tag ref.semver ref.digest layerSelector"),
    **rows(NOT_MODELLED, "spec.", "ignore ref.semverFilter"),
    **rows(NONE, "spec.", f"{_ACCESS} proxySecretRef serviceAccountName verify"),
}
