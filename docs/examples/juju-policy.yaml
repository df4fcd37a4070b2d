# A policy for the Juju model `kubeflow`. History limits need no entry.

# A route goes with the Services that it points at.
presets: [routes]

# Long enough for an application to be removed and deployed again.
deleteDelay: 5m

rules:
  # What each unit registers for itself goes with that unit's pod.
  - name: unit-registrations
    match:
      kinds: [WorkloadEntry.networking.istio.io]
      creators: ["system:serviceaccount:kubeflow:*"]
    deleteWith: creator-pod

  # What this charm creates for its own use goes with its ServiceAccount,
  # which Juju removes with the application.
  - name: istio-pilot-settings
    match:
      kinds: [ConfigMap]
      creators: ["system:serviceaccount:kubeflow:istio-pilot"]
    deleteWith: creator
