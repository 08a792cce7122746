"""The options of everything that talks to a secret store."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  store:
    description: The kind of store. V(zap) is luxfi/kms, and V(vault) is the KV engine of Vault or OpenBao.
    type: str
    choices: [zap, vault]
    default: zap
  endpoint:
    description:
      - luxfi/kms as C(host:port), or C(https://host:port) for TLS. It overrides every KMSSecret's C(hostAPI).
      - Falls back to E(KEELSON_KMS_ENDPOINT), and where there is no C(hostAPI) to C(zap.kms.svc.cluster.local).
    type: str
  zap_port:
    description:
      - The ZAP port of every C(hostAPI), like the operator's C(ZAP_PORT).
      - By default it is the port in C(hostAPI), or 9999 if that has none or the web's own (80 or 443).
    type: int
  kms_ca_cert:
    description: Path of the CA that verifies an C(https) KMS. By default, the system's CAs.
    type: path
  kms_timeout:
    description: Seconds to wait for a connection to the store, and for each of its replies.
    type: float
    default: 5
  node_id:
    description: The name to give a KMS that has an ACL. By default each connection has a random one.
    type: str
  node_id_timeout:
    description: Seconds to wait for our turn while other runs use the same O(node_id).
    type: float
    default: 600
  min_generation:
    description: The oldest generation of the ZAP protocol to accept. With O(mnemonic), V(plain) is never accepted.
    type: str
    choices: [plain, sealed, signed, bound]
    default: plain
  vault_addr:
    description:
      - The URL of Vault or OpenBao.
      - Falls back to E(VAULT_ADDR).
      - Each C(BAO_) variable beats its C(VAULT_) one.
    type: str
  vault_ca_cert:
    description:
      - Path of the CA that verifies Vault.
      - Falls back to E(VAULT_CACERT) or E(VAULT_CAPATH), and then to the system's CAs.
    type: path
  vault_namespace:
    description: The namespace in Vault Enterprise or OpenBao. Falls back to E(VAULT_NAMESPACE).
    type: str
  vault_token:
    description: A token for Vault. Falls back to E(VAULT_TOKEN), and then to the one that C(vault login) saved.
    type: str
  vault_role_id:
    description: Logs in to Vault by AppRole, with this role id. Falls back to E(VAULT_ROLE_ID).
    type: str
  vault_secret_id:
    description: The secret id for O(vault_role_id). Falls back to E(VAULT_SECRET_ID).
    type: str
  vault_role:
    description: Logs in to Vault as this role, by O(vault_auth_method).
    type: str
  vault_jwt:
    description:
      - The JWT for O(vault_role).
      - For a Kubernetes login it defaults to the token of the pod in which the task runs.
    type: str
  vault_auth_method:
    description: How to log in as O(vault_role). By default, with a Kubernetes service account.
    type: str
    choices: [kubernetes, jwt, cert]
  vault_auth_mount:
    description: Where Vault has the login method enabled. By default, at the method's own name.
    type: str
  vault_client_cert:
    description: Path of a certificate for mutual TLS, and for the login V(cert). Falls back to E(VAULT_CLIENT_CERT).
    type: path
  vault_client_key:
    description: Path of its key. Falls back to E(VAULT_CLIENT_KEY).
    type: path
  vault_tls_server_name:
    description:
      - The name in Vault's certificate, if it is not that in O(vault_addr).
      - Falls back to E(VAULT_TLS_SERVER_NAME).
    type: str
requirements:
  - hvac >= 2.1, for Vault
"""

    IDENTITY = r"""
options:
  mnemonic:
    description: The BIP-39 words of our identity at a signed or bound KMS. Falls back to E(KEELSON_KMS_MNEMONIC).
    type: str
  service_path:
    description: Which of the mnemonic's identities to use. Falls back to E(KEELSON_KMS_SERVICE_PATH).
    type: str
requirements:
  - cryptography >= 48, for a sealed, signed or bound KMS
  - mnemonic, for an identity
"""
