version: 1
title: A long preStop and grace period take the footprint past the surge
deployment: {replicas: 6, maxSurge: 1, maxUnavailable: 0}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 1
  memory: 2Gi
  startup: 1s
  preStop: 40s
  shutdown: 5s
  grace: 60s
story:
  - say: With 6 replicas and maxSurge 1, you might budget for 7 pods.
  - wait: 4s
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: release 2.5.0}
  - wait: 3s
  - say: An old pod sleeps 40s in preStop, but stops counting once it is deleted.
  - wait: 8s
  - say: So the controller moves on, while they keep their CPU and memory.
  - until: rolled-out
  - say: "kubectl reports success now, with 12 pods running: twice the replicas."
  - until: drained
  - say: Only now has the old version stopped, and given back its room.
