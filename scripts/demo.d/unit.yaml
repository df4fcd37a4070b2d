# What each of the agent's pods registers, under its own name.
apiVersion: example.com/v1
kind: Unit
metadata:
  name: POD
  labels: {pod: POD}
  annotations:
    ownerstamp.io/delete-with: creator-pod
