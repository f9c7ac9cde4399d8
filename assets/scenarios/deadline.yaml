version: 1
title: The progress deadline passes, and nothing rolls back
deployment: {replicas: 4, progressDeadline: 20s}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
story:
  - say: progressDeadlineSeconds is 20 here. The default is 600.
  - wait: 3s
  - release: {image: "registry.example.com/shop/api:2.5.O", cause: release 2.5.0, fault: bad-image}
  - wait: 2s
  - say: The tag ends in the letter O, so the image cannot be pulled.
  - wait: 8s
  - say: The deadline counts from the last progress. kubectl says nothing until then.
  - until: deadline
  - say: It has passed. That only sets a condition, and one replica is still missing.
  - wait: 7s
  - say: Kubernetes never rolls back by itself. Press u to undo.
  - invite: undo
  - say: The first progress clears the condition.
  - until: drained
  - say: All four replicas are back.
