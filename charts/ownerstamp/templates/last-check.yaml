{{- /*
All of this outlives the release, so that no tied object is deleted while ownerstamp is away.

Helm creates CRDs before admission policies, and the garbage collector deletes a restored object as soon as it
knows that object's Anchor to be missing. So a cluster that lacks the policy gets all of this as a hook,
ahead of the CRDs. The next upgrade takes the objects over. Argo CD renders without a cluster, and gets an
earlier sync wave instead.
*/ -}}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- $name := "ownerstamp-last-check" }}
{{- $annotations := set (include "ownerstamp.keep" . | fromYaml) "argocd.argoproj.io/sync-wave" "-1" }}
{{- if and .Release.IsInstall (lookup "v1" "Namespace" "" "default") (not (lookup $api "ValidatingAdmissionPolicy" "" $name)) }}
{{- $annotations = merge $annotations (dict
  "helm.sh/hook" "pre-install"
  "meta.helm.sh/release-name" .Release.Name
  "meta.helm.sh/release-namespace" .Release.Namespace) }}
{{- end }}
{{- $metadata := dict "labels" (include "ownerstamp.labels" . | fromYaml) "annotations" $annotations }}
---
# Stands in for the last check while that is not in place. It never refuses anyone but the garbage collector.
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: {{ $api }}, kind: ValidatingWebhookConfiguration}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions: [{key: ownerstamp.io/owner-kind, operator: Exists}]
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE], scope: "*"}
  matchConditions:
    # Where all controllers share one identity, the preconditions tell the collector from the namespace controller.
    - name: by-the-garbage-collector
      expression: >-
        request.userInfo.username in
          ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager', 'aksService'] &&
        request.?options.?preconditions.hasValue()
    - name: all-references-are-ours
      expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).size() > 0 &&
        oldObject.metadata.ownerReferences.all(r, r.apiVersion.startsWith('ownerstamp.io/') || (
          !r.?controller.orValue(false) && !r.?blockOwnerDeletion.orValue(false) && (
            oldObject.metadata.?annotations[?'ownerstamp.io/stamped'].orValue('').contains(r.uid) || (
              oldObject.metadata.labels['ownerstamp.io/owner-kind'] == r.kind &&
              oldObject.metadata.labels[?'ownerstamp.io/owner-name'].orValue('') == r.name))))
  variables:
    # This right goes with the release.
    - name: isInstalled
      expression: >-
        authorizer.serviceAccount('{{ .Release.Namespace }}', 'ownerstamp')
          .group('ownerstamp.io').resource('tombstones').check('create').allowed()
    - name: namespaceLabels
      expression: >-
        request.resource.group == '' && request.resource.resource == 'namespaces' ? dyn(oldObject.metadata.labels) :
        namespaceObject == null ? dyn({}) : dyn(namespaceObject.metadata.labels)
    # A platform may have made the selectors leave some labels out. The server undoes any other edit.
    - name: isChecked
      expression: >-
        params.?webhooks.orValue([]).exists(w, w.failurePolicy == 'Fail' &&
          [{'selector': dyn(w.namespaceSelector), 'labels': dyn(variables.namespaceLabels)},
           {'selector': dyn(w.objectSelector), 'labels': dyn(oldObject.metadata.labels)}].all(it,
            !has(it.selector.matchLabels) && it.selector.?matchExpressions.orValue([]).all(e,
              e.operator == 'DoesNotExist' ? !(e.key in it.labels) :
              e.operator == 'NotIn' && !(e.key in it.labels && it.labels[e.key] in e.values))) &&
          w.?rules.orValue([]).exists(r,
            request.resource.group in r.apiGroups && request.resource.resource in r.resources))
  validations:
    - expression: "params == null ? variables.isInstalled : variables.isChecked"
      reason: Forbidden
      message: >-
        ownerstamp: its last check is not in place, so the garbage collector may not delete a tied object [no-last-check]
---
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  # Deny would refuse everyone's deletes while the configuration is missing.
  paramRef: {name: {{ $name }}, parameterNotFoundAction: Allow}
---
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ownerstamp-installed
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: {{ $api }}
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- $labels := include "ownerstamp.webhookLabels" . | fromYaml }}
  {{- merge (dict "labels" $labels "annotations" (include "ownerstamp.caInjection" . | fromYaml)) $metadata | toYaml | nindent 2 }}
webhooks:
  {{- /* The whole cluster shares the garbage collector's 20 workers, and each waits out this timeout. A Deployment's
  cleanup queues behind them twice: for its ReplicaSets, then for their pods. */}}
  {{- include "ownerstamp.webhook" (list . "last-check" "Fail" 1) | nindent 2 }}
