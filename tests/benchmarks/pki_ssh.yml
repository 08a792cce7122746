---
# kubeadm's set with community.crypto, on several hosts. As with us, each key is made where it is used, and the CAs' keys
# sign on the authority. `cas`, `leaves` and `root` come from pki_ssh.py.
- name: The peer's authority
  hosts: pki_authority
  gather_facts: false
  tasks:
    - name: Keys
      community.crypto.openssl_privatekey:
        path: "{{ root }}/{{ item }}.key"
        size: 2048
        mode: "0600"
      loop: "{{ cas | map(attribute='name') + ['sa'] }}"

    - name: The service accounts' public key
      community.crypto.openssl_publickey:
        path: "{{ root }}/sa.pub"
        privatekey_path: "{{ root }}/sa.key"

    - name: Requests
      community.crypto.openssl_csr:
        path: "{{ root }}/{{ item.name }}.csr"
        privatekey_path: "{{ root }}/{{ item.name }}.key"
        subject: "{{ item.subject }}"
        use_common_name_for_san: false
        basic_constraints: ["CA:TRUE"]
        key_usage: [digitalSignature, keyEncipherment, keyCertSign]
      loop: "{{ cas }}"

    - name: CAs
      community.crypto.x509_certificate:
        path: "{{ root }}/{{ item.name }}.crt"
        csr_path: "{{ root }}/{{ item.name }}.csr"
        privatekey_path: "{{ root }}/{{ item.name }}.key"
        provider: selfsigned
      loop: "{{ cas }}"

    - name: Read what other hosts need
      ansible.builtin.slurp:
        src: "{{ root }}/{{ item }}"
      loop: [ca.crt, etcd/ca.crt, front-proxy-ca.crt, ca.key, sa.key, sa.pub]
      register: shared

- name: The peer's hosts
  hosts: all
  gather_facts: false
  vars:
    authority: "{{ hostvars[groups.pki_authority.0] }}"
  tasks:
    - name: Shared files
      ansible.builtin.copy:
        dest: "{{ root }}/{{ item.item }}"
        content: "{{ item.content | b64decode }}"
        mode: "0600"
      loop: "{{ authority.shared.results if 'kube_control_plane' in group_names else authority.shared.results[:1] }}"
      when: "'pki_authority' not in group_names"

    - name: Keys
      community.crypto.openssl_privatekey:
        path: "{{ root }}/{{ item.name }}.key"
        size: 2048
        mode: "0600"
        return_content: "{{ item.name.endswith('conf') }}"
      loop: "{{ leaves }}"
      register: keys

    - name: Requests
      community.crypto.openssl_csr:
        path: "{{ root }}/{{ item.name }}.csr"
        privatekey_path: "{{ root }}/{{ item.name }}.key"
        subject: "{{ item.subject }}"
        subject_alt_name: "{{ item.sans or omit }}"
        use_common_name_for_san: false
        basic_constraints: ["CA:FALSE"]
        key_usage: [digitalSignature, keyEncipherment]
        extended_key_usage: "{{ item.usages }}"
        return_content: true
      loop: "{{ leaves }}"
      register: requests

    # The authority keeps a copy, so that a rerun need not first read each certificate from its host.
    - name: Leaves
      community.crypto.x509_certificate:
        path: "{{ authority.root }}/{{ inventory_hostname }}-{{ item.item.name | replace('/', '-') }}.crt"
        csr_content: "{{ item.csr }}"
        provider: ownca
        ownca_path: "{{ authority.root }}/{{ item.item.issuer }}.crt"
        ownca_privatekey_path: "{{ authority.root }}/{{ item.item.issuer }}.key"
        ownca_not_after: +365d
        return_content: true
      delegate_to: "{{ groups.pki_authority.0 }}"
      loop: "{{ requests.results }}"
      register: signed

    - name: Certificates and kubeconfigs
      ansible.builtin.copy:
        dest: "{{ root }}/{{ item.0.item.name }}{{ '' if 'privatekey' in item.0 else '.crt' }}"
        mode: "0600"
        content: >-
          {{ item.1.certificate if 'privatekey' not in item.0 else
             {'apiVersion': 'v1', 'kind': 'Config', 'current-context': 'c',
              'contexts': [{'name': 'c', 'context': {'cluster': 'c', 'user': 'c'}}],
              'clusters': [{'name': 'c', 'cluster': {'server': 'https://192.0.2.10:6443',
                'certificate-authority-data': authority.shared.results.0.content}}],
              'users': [{'name': 'c', 'user': {
                'client-certificate-data': item.1.certificate | b64encode,
                'client-key-data': item.0.privatekey | b64encode}}]} | to_yaml }}
      loop: "{{ keys.results | zip(signed.results) }}"
