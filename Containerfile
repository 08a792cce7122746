# The image for the playbook `install`. In the collection's folder, run: podman build -t YOUR_IMAGE .
ARG BASE=python:3.13-slim
FROM ${BASE}

COPY requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir ansible-core --requirement /tmp/requirements.txt

COPY plugins /opt/ansible_collections/keelson/cluster/plugins
RUN python3 -m compileall -q /opt/ansible_collections
ENV PYTHONPATH=/opt
USER 65532
