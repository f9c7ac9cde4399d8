version: 1
title: A crash, an undo, and the renumbering that follows
deployment: {replicas: 4}
pod:
  image: registry.example.com/shop/api:2.3.1
  cause: release 2.3.1
  cpu: 250m
  memory: 512Mi
  env: {DATABASE_URL: "postgres://db.shop/orders"}
  preStop: 10s
before:
  - wait: 4d
  - release: {image: "registry.example.com/shop/api:2.4.0", cause: release 2.4.0}
  - wait: 2d
story:
  - say: Revision 2 is serving. Release 2.5.0 drops a variable that it needs.
  - wait: 3s
  - release:
      image: registry.example.com/shop/api:2.5.0
      cause: release 2.5.0
      env: {DATABASE_URL: null}
      fault: crash
      log: ["fatal: DATABASE_URL is not set"]
  - wait: 5s
  - say: The new pods crash, so 3 old ones stay. l shows the log, and d the diff.
  - wait: 7s
  - say: Nothing rolls back by itself. Press u, and watch the number of revision 2.
  - invite: undo
  - say: An undo reuses the ReplicaSet and gives it the next number. Its old one is gone.
  - until: drained
  - say: Revision 2 is now 4. A second `kubectl rollout undo` would bring 3 back.
