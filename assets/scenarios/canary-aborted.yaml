version: 1
title: An Argo Rollouts canary that its analysis aborts
deployment:
  kind: Rollout
  replicas: 8
  steps: [setWeight: 10, analysis, setWeight: 25, waitForPromotion, setWeight: 50, pause: 10s, setWeight: 100]
service: {}
pod: {image: "registry.example.com/shop/api:2.3.1", cause: release 2.3.1, cpu: 250m, memory: 512Mi}
before:
  - wait: 4d
story:
  - say: Revision 1 is stable. Release 2.4.0 starts well, and fails some requests.
  - wait: 3s
  - release: {image: "registry.example.com/shop/api:2.4.0", cause: release 2.4.0, errorRate: 8%}
  - wait: 10s
  - say: Every pod is Ready, but the error rate climbs towards its limit.
  - until: aborted
  - say: The controller aborts, and the stable pods take all of the traffic again.
  - wait: 5s
  - say: The bad template is still there, so it stays failed. Press u to put it right.
  - invite: undo
  - until: drained
  - say: A return to the stable revision runs no step, and replaces no pod.
