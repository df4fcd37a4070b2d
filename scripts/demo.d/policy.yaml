presets: [routes, generated-config]
# So that the demo need not wait out the default minute, nor the hour that unused config gets.
deleteDelay: 1s
rules:
  - name: unused-config
    match: {kinds: [ConfigMap]}
    deleteDelay: 1s
