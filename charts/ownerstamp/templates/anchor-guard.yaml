# A cascading delete of an Anchor deletes users' objects. Like the CRDs, this outlives the release.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ownerstamp-anchors
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
  annotations:
    {{- include "ownerstamp.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [ownerstamp.io]
        apiVersions: ["*"]
        resources: [anchors, clusteranchors]
        operations: [DELETE]
        scope: "*"
  variables:
    # The last name is the namespace controller's where controllers share one identity.
    - name: mayCascade
      expression: >-
        request.userInfo.username in [
          'system:serviceaccount:{{ .Release.Namespace }}:ownerstamp',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:kube-controller-manager']
    # The API server's order: the request's options, else the object's finalizer.
    - name: orphans
      expression: >-
        has(request.options.orphanDependents) ? request.options.orphanDependents == true :
        has(request.options.propagationPolicy) ? request.options.propagationPolicy == 'Orphan' :
        has(oldObject.metadata.finalizers) && 'orphan' in oldObject.metadata.finalizers
  validations:
    - expression: variables.mayCascade || variables.orphans
      reason: Forbidden
      message: >-
        ownerstamp: deleting an Anchor this way would delete every object that points to it;
        add --cascade=orphan to keep them [anchor-guard]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ownerstamp-anchors
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
  annotations:
    {{- include "ownerstamp.keep" . | nindent 4 }}
spec:
  policyName: ownerstamp-anchors
  validationActions: [Deny]
