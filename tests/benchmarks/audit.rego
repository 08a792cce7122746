# The same rules as audit.yml. The join is a set look-up made for this data, the fastest that Rego offers.
package main

objects := [file.contents | some file in input]

deployments := [o | some o in objects; o.kind == "Deployment"]

services := [o | some o in objects; o.kind == "Service"]

containers := [[d, c] | some d in deployments; some c in d.spec.template.spec.containers]

pod_keys := {[d.metadata.namespace, labels.app, labels.tier] |
	some d in deployments
	labels := d.spec.template.metadata.labels
}

say(code, o) := concat(" ", [code, o.kind, o.metadata.name])

selects_a_pod(s) if pod_keys[[s.metadata.namespace, s.spec.selector.app, s.spec.selector.tier]]

drops_all(c) if "ALL" in c.securityContext.capabilities.drop

deny contains say("TEAM", d) if { some d in deployments; not d.metadata.labels.team }

deny contains say("NAMESPACE", o) if { some o in objects; o.metadata.namespace == "default" }

deny contains say("REPLICAS", d) if { some d in deployments; d.spec.replicas < 2 }

deny contains say("HOST_NETWORK", d) if { some d in deployments; d.spec.template.spec.hostNetwork }

deny contains say("NON_ROOT", d) if { some d in deployments; not d.spec.template.spec.securityContext.runAsNonRoot }

deny contains say("TAG", d) if { some [d, c] in containers; endswith(c.image, ":latest") }

deny contains say("PASSWORD", d) if { some [d, c] in containers; some e in c.env; contains(e.name, "PASSWORD") }

deny contains say("MEMORY", d) if { some [d, c] in containers; units.parse_bytes(c.resources.limits.memory) > 1073741824 }

deny contains say("PROBE", d) if { some [d, c] in containers; not c.readinessProbe }

deny contains say("PRIVILEGED", d) if { some [d, c] in containers; c.securityContext.privileged }

deny contains say("ESCALATION", d) if { some [d, c] in containers; not c.securityContext.allowPrivilegeEscalation == false }

deny contains say("READ_ONLY", d) if { some [d, c] in containers; not c.securityContext.readOnlyRootFilesystem }

deny contains say("DROP", d) if { some [d, c] in containers; not drops_all(c) }

deny contains say("NODE_PORT", s) if { some s in services; s.spec.type == "NodePort" }

deny contains say("DANGLING", s) if { some s in services; not selects_a_pod(s) }
