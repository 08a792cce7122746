"""The options of every module that talks to Cloudflare."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_token:
    description: A Cloudflare API token. Falls back to E(CLOUDFLARE_API_TOKEN) and E(CLOUDFLARE_TOKEN).
    type: str
  account_id:
    description: The account's id. Falls back to E(CLOUDFLARE_ACCOUNT_ID).
    type: str
  api_url:
    description: The API's base URL. It must be https, except on loopback.
    type: str
    default: https://api.cloudflare.com/client/v4
  rate_limit_wait:
    description: Seconds that a request may wait for a rate limit to end. Cloudflare's block lasts 300.
    type: float
    default: 330
notes:
  - Every other C(CLOUDFLARE_) variable is ignored.
requirements:
  - cloudflare >= 5
"""
