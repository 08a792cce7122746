"""Takes hostnames from Ingress and HTTPRoute objects, and sends each to the cluster's own controller or Gateway."""
