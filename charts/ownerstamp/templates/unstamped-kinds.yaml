# No webhook of ours sees these kinds, so nothing else could say that a declaration on one has no effect.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ownerstamp-unstamped-kinds
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
        scope: Cluster
  validations:
    - expression: >-
        ['with', 'after', 'at'].all(key,
          object.metadata.?annotations[?'ownerstamp.io/delete-' + key].orValue('none') in ['none', 'never'])
      message: "ownerstamp: ownerstamp.io/delete-with or a deadline has no effect: this kind is never stamped [ignored-declaration]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ownerstamp-unstamped-kinds
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
spec:
  policyName: ownerstamp-unstamped-kinds
  validationActions: [Warn]
