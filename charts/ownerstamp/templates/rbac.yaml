apiVersion: v1
kind: ServiceAccount
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
rules:
  # The kinds that may own objects. The server asks for their metadata only, or for the pod specs in them.
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, pods, serviceaccounts, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  {{- range .Values.ownerKinds }}
  {{- $parts := splitList "." . }}
  - apiGroups: [{{ rest $parts | join "." | quote }}]
    resources: [{{ first $parts | quote }}]
    verbs: [get, list, watch]
  {{- end }}
  # To tell what is in use: by revisions that a workload can roll back to, and by volumes.
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  # To register each custom resource as it appears.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [ownerstamp]
    verbs: [get, list, watch, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [ownerstamp, ownerstamp-last-check]
    verbs: [get, list, watch, update]
  # To ask whether a requester may see an owner in another namespace.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [ownerstamp.io]
    resources: [anchors, clusteranchors, tombstones, clustertombstones]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ownerstamp}
subjects:
  - {kind: ServiceAccount, name: ownerstamp, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
rules:
  # To have the Service lead to the first pod before that is ready.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [ownerstamp]
    verbs: [patch]
  {{- if eq .Values.certificates.mode "selfManaged" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [ownerstamp-ca]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ownerstamp}
subjects:
  - {kind: ServiceAccount, name: ownerstamp, namespace: {{ .Release.Namespace | quote }}}
---
# Whoever may view a namespace may see what its objects go with.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ownerstamp-view
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ownerstamp.io]
    resources: [anchors, tombstones]
    verbs: [get, list, watch]
