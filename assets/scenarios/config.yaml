version: 1
title: A ConfigMap edit makes no revision, and reaches no pod
deployment: {replicas: 4}
pod:
  image: registry.example.com/shop/api:2.4.0
  cause: release 2.4.0
  cpu: 250m
  memory: 512Mi
  configMap: api-settings
story:
  - say: These pods take their environment from the ConfigMap api-settings.
  - wait: 4s
  - editConfig: api-settings
  - say: Someone has edited it. The template is the same, so nothing rolls out.
  - wait: 7s
  - say: The pods keep the old values until they are replaced. Press r to restart.
  - invite: restart
  - say: A restart stamps the template with the time, and that makes a revision.
  - until: drained
  - say: Every pod has the new values. An undo would not bring the old ones back.
