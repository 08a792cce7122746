apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: &id001
      app: web
  template:
    metadata:
      labels: *id001
    spec:
      containers:
      - image: web:1
        name: app
---
apiVersion: v1
kind: Secret
metadata:
  name: a
stringData:
  a: golden-dummy
---
apiVersion: v1
data:
  a: a
  live: git
kind: ConfigMap
metadata:
  name: a
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: a
spec:
  podSelector: {}
