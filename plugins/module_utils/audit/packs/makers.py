"""Knows the common controllers that make objects, so that a reference to what they make is no finding."""

MAKERS = r"""
version: 1
makers:
  - kind: KMSSecret
    makes: Secret
    each: "[spec.managedSecretReference, spec.managedKubeSecretReferences][]"
    name: secretName
    namespace: secretNamespace
  - kind: KMSSecret
    makes: ConfigMap
    each: spec.managedKubeConfigMapReferences
    name: configMapName
    namespace: configMapNamespace
  - {kind: ExternalSecret, makes: Secret, name: "not_null(spec.target.name, metadata.name)"}
  - kind: ClusterExternalSecret
    makes: Secret
    name: not_null(spec.externalSecretSpec.target.name, spec.externalSecretName, metadata.name)
    namespace: any
  - {kind: [SealedSecret, OnePasswordItem, ObjectBucketClaim], makes: Secret, name: metadata.name}
  - {kind: ObjectBucketClaim, makes: ConfigMap, name: metadata.name}
  - {kind: Certificate, makes: Secret, name: spec.secretName}
  - {kind: [VaultStaticSecret, VaultDynamicSecret, VaultPKISecret], makes: Secret, name: spec.destination.name}
  - {kind: SopsSecret, makes: Secret, name: "spec.secretTemplates[].name"}
  - {kind: SecretProviderClass, makes: Secret, name: "spec.secretObjects[].secretName"}
  - {group: trust.cert-manager.io, kind: Bundle, makes: ConfigMap, name: metadata.name, namespace: any}
  - group: postgresql.cnpg.io
    kind: Cluster
    makes: Secret
    name: metadata.name
    suffixes: [-app, -superuser, -ca, -server, -replication]
  - {group: postgresql.cnpg.io, kind: Cluster, makes: Service, name: metadata.name, suffixes: [-rw, -ro, -r]}
  - {group: monitoring.coreos.com, kind: Prometheus, makes: Service, name: "'prometheus-operated'"}
  - {group: monitoring.coreos.com, kind: Alertmanager, makes: Service, name: "'alertmanager-operated'"}
"""
