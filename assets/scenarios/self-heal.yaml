version: 1
title: Argo CD's selfHeal reverts an undo, and the way out
deployment: {replicas: 4, selfHeal: 8s}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
story:
  - say: Argo CD keeps this Deployment equal to Git, with selfHeal on.
  - wait: 3s
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: release 2.5.0, memory: 64Mi, fault: out-of-memory}
  - wait: 5s
  - say: A commit cut the memory limit, and the new pods are being killed.
  - wait: 5s
  - say: Press u. rolltop objects; type the Deployment's name to undo anyway.
  - invite: undo
  - say: It seems to work. But the cluster now differs from Git.
  - until: reverted
  - say: Argo CD has put the bad release back, as one more revision.
  - wait: 6s
  - say: "The way out: rolltop undo app/api turns the sync off, and syncs 2.4.0."
  - wait: 3s
  - release: {image: "registry.example.com/shop/api:2.4.0", cause: release 2.4.0, memory: 512Mi}
  - until: drained
  - say: This time it stays, with its config. Now there is time to fix it in Git.
  - wait: 12s
  - say: The fix is pushed, and rolltop resume app/api turns the sync on again.
  - release: {image: "registry.example.com/shop/api:2.5.0", cause: restore the memory limit}
  - until: drained
  - say: "With selfHeal on: undo app/NAME, fix it in Git, then resume app/NAME."
