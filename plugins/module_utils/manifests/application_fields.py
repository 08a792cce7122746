"""Classifies all that bears on a sync of Argo CD 3.5: an Application's fields, sync options, annotations and settings.

What is set, and is neither modelled nor without effect here, makes an Application unknown. A test holds the fields to
the Application's CRD.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from .field_tables import Effect, FieldTable, rows, unjudged_fields

ANNOTATION_PREFIX = "argocd.argoproj.io/"
MODELLED, NONE, NOT_MODELLED = Effect.MODELLED, Effect.NONE, Effect.NOT_MODELLED

SOURCE_FIELDS = {
    **rows(MODELLED, "", "repoURL path targetRevision chart ref"),
    **rows(NONE, "", "name"),
    **rows(NOT_MODELLED, "", "tagPrefix directory.jsonnet kustomize.version"),
    **rows(Effect.NOT_MODELLED_EVEN_EMPTY, "", "plugin"),
    **rows(MODELLED, "directory.", "recurse include exclude"),
    **rows(MODELLED, "helm.", "releaseName namespace kubeVersion apiVersions skipCrds skipTests skipSchemaValidation"),
    **rows(MODELLED, "helm.", "valueFiles ignoreMissingValueFiles values valuesObject"),
    **rows(MODELLED, "helm.parameters.", "name value forceString"),
    **rows(MODELLED, "helm.fileParameters.", "name path"),
    **rows(NONE, "helm.", "passCredentials version"),
    **rows(MODELLED, "kustomize.", "namePrefix nameSuffix namespace images kubeVersion apiVersions"),
    **rows(MODELLED, "kustomize.", "commonLabels forceCommonLabels labelWithoutSelector labelIncludeTemplates"),
    **rows(MODELLED, "kustomize.", "commonAnnotations forceCommonAnnotations commonAnnotationsEnvsubst"),
    **rows(MODELLED, "kustomize.", "patches components ignoreMissingComponents"),
    **rows(MODELLED, "kustomize.replicas.", "name count"),
}
APPLICATION_FIELDS = {
    **{f"spec.{field}.{path}": effect for field in ("source", "sources") for path, effect in SOURCE_FIELDS.items()},
    **rows(MODELLED, "spec.", "project"),
    **rows(NONE, "spec.", "info revisionHistoryLimit syncPolicy.retry"),
    **rows(NOT_MODELLED, "spec.", "sourceHydrator"),
    **rows(MODELLED, "spec.destination.", "server name namespace"),
    **rows(MODELLED, "spec.ignoreDifferences.", "group kind namespace name"),
    **rows(MODELLED, "spec.ignoreDifferences.", "jsonPointers jqPathExpressions managedFieldsManagers"),
    **rows(MODELLED, "spec.syncPolicy.", "syncOptions automated.enabled"),  # Each option is looked up below.
    **rows(NONE, "spec.syncPolicy.automated.", "prune selfHeal allowEmpty"),  # What can be pruned is never safe.
    **rows(MODELLED, "spec.syncPolicy.managedNamespaceMetadata.", "labels annotations"),
}
# In the tables below a row is a pattern for NAME=VALUE, and the first that matches counts.
SYNC_OPTIONS = {
    **rows(MODELLED, "", "ServerSideApply=true ServerSideApply=false ClientSideApplyMigration=false"),
    **rows(MODELLED, "", "RespectIgnoreDifferences=true CreateNamespace=true ApplyOutOfSyncOnly=true"),
    **rows(MODELLED, "", "Replace=true Force=true FailOnSharedResource=true"),
    **rows(NONE, "", "ClientSideApplyMigration=true RespectIgnoreDifferences=false CreateNamespace=false"),
    **rows(NONE, "", "ApplyOutOfSyncOnly=false Replace=false Force=false FailOnSharedResource=false"),
    **rows(NONE, "", "Validate=* SkipDryRunOnMissingResource=* Prune=* PruneLast=* PrunePropagationPolicy=* Delete=*"),
}
ANNOTATIONS = {
    **rows(MODELLED, ANNOTATION_PREFIX, "tracking-id=* installation-id=* hook=* sync-options=*"),
    **rows(MODELLED, ANNOTATION_PREFIX, "client-side-apply-migration-manager=*"),
    **rows(NONE, ANNOTATION_PREFIX, "sync-wave=* hook-delete-policy=* compare-options=* deletion-approved=*"),
    **rows(NONE, ANNOTATION_PREFIX, "refresh=* hydrate=* application-set-refresh=* manifest-generate-paths=*"),
    **rows(NONE, ANNOTATION_PREFIX, "ignore-healthcheck=* ignore-resource-updates=* ignore-default-links=*"),
    **rows(NONE, ANNOTATION_PREFIX, "managed-by-url=* skip-reconcile=false"),
    **rows(NOT_MODELLED, ANNOTATION_PREFIX, "skip-reconcile=*"),  # It freezes the status that we rely on.
}
SETTINGS = {
    # With this key, Argo CD also labels the pods.
    **rows(NOT_MODELLED, "application.", "instanceLabelKey=applications.argoproj.io/app-name"),
    **rows(MODELLED, "application.", "instanceLabelKey=* resourceTrackingMethod=annotation"),
    **rows(MODELLED, "application.", "resourceTrackingMethod=annotation+label resourceTrackingMethod=label"),
    **rows(MODELLED, "", "installationID=* kustomize.buildOptions=*"),
    **rows(MODELLED, "resource.", "exclusions=* inclusions=* compareoptions=* customizations=*"),
    **rows(MODELLED, "resource.customizations.", "ignoreDifferences.* knownTypeFields.*"),
    **rows(NONE, "resource.customizations.", "health.* useOpenLibs.* actions.* ignoreResourceUpdates.*"),
    **rows(NONE, "resource.", "ignoreResourceUpdatesEnabled=* sensitive.mask.annotations=* customLabels=* links=*"),
    **rows(NONE, "resource.", "includeEventLabelKeys=* excludeEventLabelKeys=* respectRBAC=*"),
    **rows(NONE, "", "kustomize.enable=true helm.enable=true jsonnet.enable=* helm.valuesFileSchemes=*"),
    **rows(NOT_MODELLED, "", "kustomize.enable=* helm.enable=*"),
    # Only a source's `kustomize.version` selects these.
    **rows(NONE, "kustomize.", "path.* version.* buildOptions.*"),
    **rows(NONE, "application.sync.", "impersonation.enabled=false impersonation.enforced=* requireOverride*"),
    **rows(NOT_MODELLED, "application.sync.", "impersonation.enabled=*"),  # Admission would see another user.
    **rows(NONE, "", "url=* additionalUrls=* globalProjects=* passwordPattern=* cluster.inClusterEnabled=*"),
    **rows(NONE, "", "application.links=* project.links=* application.allowedNodeLabels=* timeout.*"),
    **rows(NONE, "", "repositories=* repository.credentials=* helm.repositories=* sourceHydrator.* commit.author.*"),
    **rows(NONE, "", "accounts.* admin.* users.* dex.* oidc.* server.* exec.* extension.* webhook.*"),
    **rows(NONE, "", "ui.* help.* ga.* statusbadge.*"),
}


def unknown_fields(application: Mapping[str, Any]) -> list[str]:
    """Lists the paths of the fields in an Application's spec that we do not understand."""
    return list(unjudged_fields(application.get("spec"), APPLICATION_FIELDS, "spec"))


def unknown_sync_options(options: Iterable[str]) -> list[str]:
    return [option for option in options if option and not _is_understood(option, SYNC_OPTIONS)]


def unknown_annotations(annotations: Mapping[str, Any]) -> list[str]:
    """Lists those of Argo CD's annotations, on an Application or one of its objects, that we do not understand."""
    own = {name: value for name, value in annotations.items() if name.startswith(ANNOTATION_PREFIX)}
    return [name for name, value in own.items() if not _is_understood(f"{name}={value}", ANNOTATIONS)]


def unknown_settings(data: Mapping[str, str]) -> list[str]:
    """Lists the keys of `argocd-cm` that we do not understand."""
    return [key for key, value in data.items() if value and not _is_understood(f"{key}={value}", SETTINGS)]


def _is_understood(setting: str, table: FieldTable) -> bool:
    effects = (effect for pattern, effect in table.items() if fnmatchcase(setting, pattern))
    return next(effects, NOT_MODELLED) is not NOT_MODELLED
