# Refuses each write to an Anchor that could delete users' objects. Like the CRDs, it outlives the release.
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
        operations: [UPDATE, DELETE]
        scope: "*"
      - apiGroups: [ownerstamp.io]
        apiVersions: ["*"]
        resources: [tombstones, clustertombstones]
        operations: [UPDATE]
        scope: "*"
  matchConditions:
    # The last two names are those of both controllers where they share one identity.
    - name: not-the-server-or-a-collector
      expression: >-
        !(request.userInfo.username in [
          'system:serviceaccount:{{ .Release.Namespace }}:ownerstamp',
          request.operation == 'DELETE'
            ? 'system:serviceaccount:kube-system:namespace-controller'
            : 'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:kube-controller-manager', 'aksService'])
  variables:
    - name: hadFinalizer
      expression: "'orphan' in oldObject.metadata.?finalizers.orValue([])"
  validations:
    # In the API server's order: the request's options, else the object's finalizer.
    - expression: >-
        request.operation != 'DELETE' || (
          has(request.options.orphanDependents) ? request.options.orphanDependents == true :
          has(request.options.propagationPolicy) ? request.options.propagationPolicy == 'Orphan' :
          variables.hadFinalizer)
      reason: Forbidden
      message: >-
        ownerstamp: deleting an Anchor this way would leave its dependents with a dead ownerReference;
        add --cascade=orphan to free them [anchor-guard]
    - expression: >-
        request.operation != 'UPDATE' || !variables.hadFinalizer ||
        'orphan' in object.metadata.?finalizers.orValue([])
      reason: Forbidden
      message: >-
        ownerstamp: the orphan finalizer keeps the objects that point to an Anchor when it is deleted;
        leave it to the garbage collector [anchor-guard]
    # A restored `Bound` would make an owner that is yet to be restored count as gone.
    - expression: request.operation != 'UPDATE' || object.?status == oldObject.?status
      reason: Forbidden
      message: >-
        ownerstamp: only the server writes an Anchor's status; leave Anchors out of a restore,
        since they are made anew [anchor-guard]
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
