---
# Keep this at the top of the repository. The pipeline and its authors then run the same audit.
audit_discover: [deploy]
audit_kubernetes_version: "1.34"
audit_packs: [schema, pss-baseline, references]
audit_baseline: audit-baseline.json
audit_reports:
  sarif: audit-report.sarif
  junit: audit-report.xml
