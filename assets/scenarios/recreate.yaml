version: 1
title: Recreate, and the outage that comes with it
deployment: {replicas: 3, strategy: Recreate}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
  startup: 4s
  shutdown: 10s
story:
  - say: Recreate never runs two versions at once.
  - wait: 4s
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: release 2.5.0}
  - say: Every old pod stops now. No new ReplicaSet is made until they have exited.
  - wait: 10s
  - say: The new pods start together, and the outage lasts until one is Ready.
  - until: drained
  - say: The outage was the shutdown plus the start-up, 15 seconds in all.
