---
# For keelson.cluster.awx_setup.
keelson_image: registry.example.com/keelson-ee:0.3.0
keelson_project_url: https://git.example.com/platform/keelson-project.git
keelson_notification:
  type: webhook
  configuration: {url: "https://alerts.example.com/awx", http_method: POST, headers: {}}

# Add these once you have made the credentials in AWX. A job is scheduled only when it is named here.
# keelson_credentials:
#   reconcile: [Clusters as keelson-reconcile, Vault, Cloudflare]
#   drift: [Clusters as keelson-drift, Vault, Cloudflare read-only]
#   proof: [Clusters as keelson-proof]
#   renewal: [SSH, Backup passphrase]
