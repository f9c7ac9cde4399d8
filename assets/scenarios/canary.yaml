version: 1
title: An Argo Rollouts canary that passes its analysis and is promoted
deployment:
  kind: Rollout
  replicas: 8
  steps: [setWeight: 10, analysis, setWeight: 25, waitForPromotion, setWeight: 50, pause: 10s, setWeight: 100]
service: {}
pod: {image: "registry.example.com/shop/api:2.3.1", cause: release 2.3.1, cpu: 250m, memory: 512Mi}
before:
  - wait: 4d
story:
  - say: Revision 1 is stable. Release 2.4.0 goes out as a canary, in seven steps.
  - wait: 3s
  - release: {image: "registry.example.com/shop/api:2.4.0", cause: release 2.4.0}
  - wait: 5s
  - say: An analysis measures the error rate five times. Three failures would abort.
  - until: held
  - say: This pause waits for a person, and a pipeline passes here. Press A to promote.
  - invite: promote
  - say: The other steps need nobody. The stable pods go as the canary grows.
  - until: drained
  - say: Revision 2 is now the stable one.
