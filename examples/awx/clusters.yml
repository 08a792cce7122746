---
# Replace each cluster_uid with that of your kube-system namespace. Add your own contract, or drop the adoption_ lines.
clusters:
  hosts:
    prod:
      cluster_connection: {context: prod}
      cluster_uid: 00000000-0000-0000-0000-000000000001
      tunnel_name: shop
      tunnel_connector: {namespace: shop}
      tunnel_ingress:
        - hostname: shop.example.com
          service: {name: web, port: 80}
      adoption_contract_file: contracts/shop.json
      adoption_save_receipt: "{{ keelson_volume }}/receipts/shop-{{ awx_job_id | default('by-hand') }}.json"
    staging:
      cluster_connection: {context: staging}
      cluster_uid: 00000000-0000-0000-0000-000000000002
