"""The options of every module that talks to Kubernetes."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - Path of a kubeconfig, or several joined by C(:). For inline text use O(kubeconfig_content).
      - Falls back to E(K8S_AUTH_KUBECONFIG), the pod's service account, E(KUBECONFIG) and C(~/.kube/config).
    type: path
  kubeconfig_content:
    description: The text of a kubeconfig. Falls back to E(K8S_AUTH_KUBECONFIG_CONTENT).
    type: str
  context:
    description: The kubeconfig's context to use. Falls back to E(K8S_AUTH_CONTEXT) and the current context.
    type: str
  host:
    description: URL of the API server. Falls back to E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token. Falls back to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description: User for HTTP basic authentication at a proxy. Falls back to E(K8S_AUTH_USERNAME).
    type: str
  password:
    description: Password of O(username). Falls back to E(K8S_AUTH_PASSWORD).
    type: str
  validate_certs:
    description:
      - Whether to verify the API server's certificate. It is verified unless this or the kubeconfig says otherwise.
      - Falls back to E(K8S_AUTH_VALIDATE_CERTS) and E(K8S_AUTH_VERIFY_SSL).
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: Path of the cluster's CA. Falls back to E(K8S_AUTH_CA_CERT) and E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: Path of a client certificate. Falls back to E(K8S_AUTH_CLIENT_CERT) and E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: Path of the key of O(client_cert). Falls back to E(K8S_AUTH_CLIENT_KEY) and E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description: URL of an HTTP or SOCKS5 proxy to the API server. Falls back to E(K8S_AUTH_PROXY).
    type: str
  no_proxy:
    description: Hosts that bypass the proxy, separated by commas. Falls back to E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description: Headers for the proxy. Each falls back to C(K8S_AUTH_PROXY_HEADERS_) and its name in capitals.
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the C(Proxy-Authorization) header.
        type: str
      basic_auth:
        description: C(user:password) for the C(Authorization) header.
        type: str
      user_agent:
        description: The C(User-Agent) header.
        type: str
  persist_config:
    description:
      - Whether to save refreshed OIDC tokens to the kubeconfig. As with kubectl, they are by default.
      - Falls back to E(K8S_AUTH_PERSIST_CONFIG).
    type: bool
  impersonate_user:
    description: A user to act as. Falls back to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: Groups of O(impersonate_user). Falls back to E(K8S_AUTH_IMPERSONATE_GROUPS), separated by commas.
    type: list
    elements: str
  request_timeout:
    description: Seconds that one Kubernetes request may take, its retries included.
    type: float
    default: 30
notes:
  - A task that sets O(kubeconfig), O(kubeconfig_content), O(context) or O(host) ignores the address, credentials and
    TLS settings in the environment. The proxy and impersonation variables still apply.
requirements:
  - urllib3 >= 1.26 and PyYAML
  - PySocks, for a SOCKS proxy
"""
