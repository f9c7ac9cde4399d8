version: 1
title: "25% of 3: the surge rounds up, and unavailable down to 0"
deployment: {replicas: 3, maxSurge: 25%, maxUnavailable: 25%}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
  startup: 4s
story:
  - say: 25% of 3 is 0.75. maxSurge rounds up to 1, and maxUnavailable down to 0.
  - wait: 5s
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: release 2.5.0}
  - say: So no old pod stops until an extra, new one is available.
  - wait: 7s
  - say: It goes one pod at a time, and always needs room for a fourth.
  - until: drained
  - say: Three waves, with all 3 replicas available throughout.
