---
# Variables for keelson.cluster.reconcile. The token and the account id come from
# tunnel_api_token and tunnel_account_id, or from CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID.
tunnel_name: shop
tunnel_connector:
  namespace: shop
tunnel_ingress:
  - hostname: shop.example.com
    service: {name: web, port: 80}
