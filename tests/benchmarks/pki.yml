---
# kubeadm's set with community.crypto: 16 keys, 15 certificates and 5 kubeconfigs. `cas` and `leaves` come from pki.py.
- name: The peer
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Keys
      community.crypto.openssl_privatekey:
        path: "{{ root }}/{{ item }}.key"
        size: 2048
        mode: "0600"
      loop: "{{ (cas + leaves) | map(attribute='name') + ['sa'] }}"

    - name: The service accounts' public key
      community.crypto.openssl_publickey:
        path: "{{ root }}/sa.pub"
        privatekey_path: "{{ root }}/sa.key"

    - name: Requests
      community.crypto.openssl_csr:
        path: "{{ root }}/{{ item.name }}.csr"
        privatekey_path: "{{ root }}/{{ item.name }}.key"
        subject: "{{ item.subject }}"
        subject_alt_name: "{{ item.sans or omit }}"
        use_common_name_for_san: false
        basic_constraints: ["CA:{{ 'FALSE' if 'issuer' in item else 'TRUE' }}"]
        key_usage: "{{ ['digitalSignature', 'keyEncipherment'] + ([] if 'issuer' in item else ['keyCertSign']) }}"
        extended_key_usage: "{{ item.usages or omit }}"
      loop: "{{ cas + leaves }}"

    - name: CAs
      community.crypto.x509_certificate:
        path: "{{ root }}/{{ item.name }}.crt"
        csr_path: "{{ root }}/{{ item.name }}.csr"
        privatekey_path: "{{ root }}/{{ item.name }}.key"
        provider: selfsigned
      loop: "{{ cas }}"

    - name: Leaves
      community.crypto.x509_certificate:
        path: "{{ root }}/{{ item.name }}.crt"
        csr_path: "{{ root }}/{{ item.name }}.csr"
        provider: ownca
        ownca_path: "{{ root }}/{{ item.issuer }}.crt"
        ownca_privatekey_path: "{{ root }}/{{ item.issuer }}.key"
        ownca_not_after: +365d
      loop: "{{ leaves }}"

    - name: Kubeconfigs
      ansible.builtin.copy:
        dest: "{{ root }}/{{ item.name }}"
        mode: "0600"
        content: >-
          {{ {'apiVersion': 'v1', 'kind': 'Config', 'current-context': 'c',
              'contexts': [{'name': 'c', 'context': {'cluster': 'c', 'user': 'c'}}],
              'clusters': [{'name': 'c', 'cluster': {'server': 'https://192.0.2.10:6443',
                'certificate-authority-data': lookup('file', root ~ '/ca.crt') | b64encode}}],
              'users': [{'name': 'c', 'user': {
                'client-certificate-data': lookup('file', root ~ '/' ~ item.name ~ '.crt') | b64encode,
                'client-key-data': lookup('file', root ~ '/' ~ item.name ~ '.key') | b64encode}}]} | to_yaml }}
      loop: "{{ leaves | selectattr('name', 'search', 'conf$') }}"
