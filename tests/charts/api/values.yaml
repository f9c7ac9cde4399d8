replicas: 1
image:
  repository: lab.invalid/app
  tag: v1
env:
  - name: LOG_LEVEL
    value: info
resources:
  requests:
    cpu: 0.001
    memory: 1024Ki
databasePassword: ""
endpoints: false
