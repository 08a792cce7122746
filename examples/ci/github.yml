---
# Save as .github/workflows/audit.yml. Set the repository variable KEELSON_SOURCE to this collection's tarball or git URL.
name: Audit
"on": [pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  audit:
    runs-on: ubuntu-latest  # It has helm and kustomize.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install
        env:
          KEELSON_SOURCE: ${{ vars.KEELSON_SOURCE }}
        run: |
          pip install ansible-core
          ansible-galaxy collection install "$KEELSON_SOURCE"
          pip install -r ~/.ansible/collections/ansible_collections/keelson/cluster/requirements.txt
      - name: Test the rules
        if: hashFiles('policies/*.test.yml') != ''
        run: ansible-playbook -i localhost, keelson.cluster.test_rules -e rule_tests=policies
      - name: Audit
        run: ansible-playbook -i localhost, keelson.cluster.audit -e @audit.yml
      - name: Annotate the pull request
        if: always()
        uses: github/codeql-action/upload-sarif@v4
        with: {sarif_file: audit-report.sarif}
