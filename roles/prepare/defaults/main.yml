---
prepare_bind_admins: false
prepare_accounts: [secrets, tunnels, audit, proof, reconcile, drift]
prepare_proof_namespaces: []
