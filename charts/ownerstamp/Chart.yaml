apiVersion: v2
name: ownerstamp
description: An admission webhook that stamps owners and history limits, so that garbage collection leaves no leftovers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, garbage-collection]
