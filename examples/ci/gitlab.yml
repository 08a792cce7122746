---
# Add to .gitlab-ci.yml. Set the variable KEELSON_SOURCE to this collection's tarball or git URL.
audit:
  image: python:3.12-alpine
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - apk add git helm kustomize
    - pip install ansible-core
    - ansible-galaxy collection install "$KEELSON_SOURCE"
    - pip install -r ~/.ansible/collections/ansible_collections/keelson/cluster/requirements.txt
  script:
    - if test -d policies; then ansible-playbook -i localhost, keelson.cluster.test_rules -e rule_tests=policies; fi
    - ansible-playbook -i localhost, keelson.cluster.audit -e @audit.yml
  artifacts:
    when: always
    reports:
      junit: audit-report.xml
