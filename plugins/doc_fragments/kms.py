"""The options of everything that talks to a KMS."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  endpoint:
    description:
      - The KMS as C(host:port), or C(https://host:port) for TLS. It overrides every KMSSecret's C(hostAPI).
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
    description: Seconds to wait for a connection to the KMS, and for each of its replies.
    type: float
    default: 5
  node_id:
    description: The name to give a KMS that has an ACL. By default each connection has a random one.
    type: str
  min_generation:
    description: The oldest generation of the protocol to accept. With O(mnemonic), V(plain) is never accepted.
    type: str
    choices: [plain, sealed, signed]
    default: plain
"""

    IDENTITY = r"""
options:
  mnemonic:
    description: The BIP-39 words of our identity at a signed KMS. Falls back to E(KEELSON_KMS_MNEMONIC).
    type: str
  service_path:
    description: Which of the mnemonic's identities to use. Falls back to E(KEELSON_KMS_SERVICE_PATH).
    type: str
requirements:
  - cryptography >= 48, for a sealed or signed KMS
  - mnemonic, for an identity
"""
