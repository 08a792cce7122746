---
# Every value at one path.
apiVersion: secrets.lux.network/v1alpha1
kind: KMSSecret
metadata:
  name: database
  namespace: shop
spec:
  authentication:
    universalAuth:
      secretsScope:
        secretsPath: secret/shop/database
  managedSecretReference:
    secretName: database
---
# Only the named keys.
apiVersion: secrets.lux.network/v1alpha1
kind: KMSSecret
metadata:
  name: payments
  namespace: shop
spec:
  authentication:
    universalAuth:
      secretsScope:
        secretsPath: secret/shop/payments
        keys: [API_KEY]
  managedSecretReference:
    secretName: payments
