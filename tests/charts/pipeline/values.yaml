# One pod, and several ways for its deploy to go wrong. Each comment gives a value that does so.
tag: v1 # v9 cannot be pulled
replicas: 1 # the API server refuses -1
renders: true # false is an error in the template
probe: true
script: httpd -f -p 8080 -h /www & wait # without a probe, "sleep 5; exit 1" is Ready until it exits
memory: 64Mi
cpu: 1m # 1000 fits on no node
secret: "" # the name of one that does not exist
port: 8080 # nothing answers the probe on any other
hook: "" # the script of a Job that runs first
db: "" # the tag of a StatefulSet
