mode: enforce
historyLimit: 2
deleteDelay: 1m
presets: [routes]
checks:
  brokenOwnerReference: warn
  orphaningDelete: warn
  historyAbove: {max: 10, action: warn}
historyFields:
  Widget.example.com: {path: /spec/keep, default: 10, min: 0}
rules:
  - name: previews
    mode: audit
    match:
      kinds: [Deployment]
      namespaces: ["preview-*"]
      namespaceSelector: {matchLabels: {env: dev}}
      selector: {matchExpressions: [{key: tier, operator: In, values: [web, api]}]}
      creators: ["system:serviceaccount:ci:*"]
    historyLimit: 0
  - name: widgets
    match: {kinds: [Widget.example.com]}
    deleteWith: {kind: Deployment, nameFrom: "$.spec.app"}
    deleteDelay: 5m
  - name: teams
    labelsFromNamespace: [team, cost-center]
    labels: {team: unassigned}
    require: {labels: {team: "[a-z-]+"}, deleteWith: false, action: deny}
