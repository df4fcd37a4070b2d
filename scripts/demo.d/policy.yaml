presets: [routes]
# So that the demo need not wait out the default minute.
deleteDelay: 1s
