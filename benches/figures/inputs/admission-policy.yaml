# The API server's own side of the comparison: a history limit and three labels.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: stamp
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: policy}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          [
            JSONPatch{op: "add", path: "/spec/revisionHistoryLimit",
              value: object.spec.revisionHistoryLimit == 10 ? 2 : object.spec.revisionHistoryLimit},
            JSONPatch{op: "add", path: "/metadata/labels/ownerstamp.io~1managed", value: "true"},
            JSONPatch{op: "add", path: "/metadata/labels/ownerstamp.io~1app",
              value: object.metadata.labels["app.kubernetes.io/name"]},
            JSONPatch{op: "add", path: "/metadata/labels/ownerstamp.io~1created-by", value: request.userInfo.username}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: stamp
spec:
  policyName: stamp
