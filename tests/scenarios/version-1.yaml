# Every key of version 1. Never edit this file: users' scenarios must keep working.
version: 1
title: Every key of version 1
nodes:
  - {count: 2, cpu: 4, memory: 8Gi}
  - {taint: gpu=true}
deployment:
  name: web
  namespace: store
  replicas: 2
  strategy: RollingUpdate
  maxSurge: 50%
  maxUnavailable: 0
  minReady: 1s
  progressDeadline: 15s
  selfHeal: 4s
pod:
  image: web:1
  cause: first
  cpu: 500m
  memory: 1Gi
  env: {A: 1, B: two}
  configMap: settings
  preStop: 2s
  grace: 5s
  startup: 1s
  shutdown: 9s
before:
  - release: {image: "web:2", env: {B: null}}
  - wait: 2d
  - editConfig: settings
  - wait: 1h
story:
  - say: Hello.
  - scale: 3
  - until: rolled-out
  - release: {image: "web:3", fault: never-ready}
  - until: deadline
  - invite: undo
  - until: reverted
  - release: {image: "web:4", fault: crash, log: [broken]}
  - wait: 6s
  - release: {image: "web:5", fault: out-of-memory}
  - wait: 6s
  - release: {image: "web:6", fault: bad-image}
  - wait: 3s
  - undo
  - pause
  - wait: 1s
  - release: {image: "web:7", cause: last}
  - resume
  - until: drained
  - restart
  - invite: restart
  - until: drained
