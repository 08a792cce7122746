---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  hostPID: true
  containers:
    - name: app
      image: web:1
      securityContext: {privileged: true}
      envFrom: [{secretRef: {name: made}}]
---
apiVersion: example.com/v1
kind: Maker
metadata: {name: made, namespace: shop}
