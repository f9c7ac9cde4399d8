version: 1
title: A healthy release, within its budgets
deployment: {replicas: 8, minReady: 2s}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
  preStop: 5s
story:
  - say: "Eight replicas at 25% and 25%: up to 10 pods, and at least 6 available."
  - wait: 4s
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: release 2.5.0}
  - say: "Both budgets are spent at once: 2 old pods stop and 4 new ones start."
  - wait: 6s
  - say: A pod counts once it has been Ready for 2s. Each lets one more old pod go.
  - until: rolled-out
  - say: The controller is done. The last old pods finish their requests.
  - until: drained
  - say: Complete, and never below 6 available. Try r to restart, or w for what-if.
