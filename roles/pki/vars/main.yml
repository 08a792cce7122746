---
pki_layouts:
  kubeadm: {root: /etc/kubernetes, admin: admin.conf}
  nixos: {root: /var/lib/kubernetes/secrets, admin: cluster-admin.kubeconfig}
