# The troubles that on-call engineers meet most. The format is in ../README.md.


healthy:
  truth: Nothing is wrong. A native sidecar is not a stuck init container.
  state: complete
  cause: null
  note: no-readiness-probe
  gate: 0
  signal: NewReplicaSetAvailable
  steps:
    - {app: {}, settle: true}
    - pod: {initContainers: [{name: proxy, image: "lab.invalid/app:v1", restartPolicy: Always, command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]}]}
      settle: true

no-room:
  truth: 25% of 3 rounds down to 0 unavailable, and the one surge pod's CPU request fits on no node.
  state: stuck
  cause: insufficient-resources
  names: [cpu]
  signal: Insufficient cpu
  steps:
    - {spec: {replicas: 3}, settle: true}
    - app: {resources: {requests: {cpu: "64"}}}

anti-affinity:
  truth: The Deployment's own old pod repels the new one and may not stop first. Waiting will never help.
  state: stuck
  cause: anti-affinity
  note: self-deadlock
  signal: anti-affinity rules
  steps:
    - spec: {replicas: 1}
      pod: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}]}}}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

node-selector:
  truth: No node has the label disk=nvme.
  state: stuck
  cause: node-selector
  names: [nvme]
  signal: node affinity/selector
  steps:
    - {app: {}, settle: true}
    - pod: {nodeSelector: {disk: nvme}}

gated:
  truth: A scheduling gate holds the new pod, so there is no scheduler event at all.
  cause: scheduling-gate
  names: [example.com/capacity]
  signal: SchedulingGated
  steps:
    - {app: {}, settle: true}
    - pod: {schedulingGates: [{name: example.com/capacity}]}

unbound-claim:
  truth: The claim named data has no volume.
  state: stuck
  cause: volume-claim
  names: [data]
  signal: unbound immediate
  steps:
    - {app: {}, settle: true}
    - objects: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
      pod: {volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]}

unknown-storage-class:
  truth: The claim asks for a StorageClass that does not exist. Only the claim's own event says so.
  state: stuck
  cause: volume-claim
  names: [data, quick, not found]
  signal: ProvisioningFailed
  steps:
    - {app: {}, settle: true}
    - objects:
        - apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data}
          spec: {storageClassName: quick, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      pod: {volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]}

quota:
  truth: The quota fits the app but not its surge pod, so no new pod exists to look at.
  state: stuck
  cause: quota
  note: self-deadlock
  names: [team-pods]
  signal: exceeded quota
  steps:
    - objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: team-pods}, spec: {hard: {pods: "2"}}}]
      app: {}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

pod-security:
  truth: Pod Security refuses the new pods, and would refuse the old revision's too.
  state: stuck
  cause: admission-denied
  names: [restricted]
  signal: violates PodSecurity
  steps:
    - {app: {}, settle: true, run: k label namespace $NS pod-security.kubernetes.io/enforce=restricted 2>&1}
    - app: {image: "lab.invalid/app:v2"}

bad-image:
  truth: The new image cannot be pulled.
  state: stuck
  cause: image-pull
  names: ["app:v9"]
  gate: 3
  undoHelps: ["yes"]
  signal: '"reason": "(ErrImagePull|ImagePullBackOff)"'
  steps:
    - {app: {}, settle: true}
    - app: {image: "lab.invalid/app:v9"}

missing-secret:
  truth: The new template reads a Secret that does not exist.
  state: stuck
  cause: missing-config
  names: [db-login]
  signal: CreateContainerConfigError
  steps:
    - {app: {}, settle: true}
    - app: {envFrom: [{secretRef: {name: db-login}}]}

crash:
  truth: The new container exits with 3; the last line of its log says why.
  state: stuck
  cause: crash-loop
  names: [column plan_id is missing]
  gate: 3
  signal: '"restartCount": [2-9]'
  steps:
    - {app: {readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}}, settle: true}
    - app: {command: [sh, -c, "echo column plan_$(echo id) is missing; exit 3"]}

oom:
  truth: It reads as a crash loop, but the container is killed at its 16Mi memory limit.
  state: stuck
  cause: oom-killed
  names: [16Mi]
  signal: OOMKilled
  steps:
    - {app: {readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}}, settle: true}
    - app: {command: [sh, -c, "sleep 1; exec dd if=/dev/zero of=/dev/null bs=64M"], resources: {limits: {memory: 16Mi}}}

never-ready:
  truth: The readiness probe asks for a path that answers 404.
  cause: readiness-probe
  names: [/healthz, "404"]
  signal: 'statuscode: 404'
  steps:
    - {app: {}, settle: true}
    - app: {readinessProbe: {httpGet: {port: 8080, path: /healthz}, periodSeconds: 1}}

crashes-later:
  truth: Kubernetes calls it complete and kubectl reported success, but every new pod has crashed since.
  state: degraded
  cause: crash-loop
  gate: 3
  signal: '(?s)MinimumReplicasUnavailable.*"restartCount": [1-9]'
  steps:
    - {app: {}, settle: true}
    - pod: {volumes: [{name: state, emptyDir: {}}]}
      app:
        command: [sh, -c, "trap exit TERM; until [ -e /state/broken ]; do sleep 1; done; exit 1"]
        volumeMounts: [{name: state, mountPath: /state}]
      settle: true
      # Exec dies with the container, so its status says nothing.
      run: for pod in $(k get pods -o name); do k exec "$pod" -- touch /state/broken 2>&1 || true; done

paused:
  truth: The Deployment is paused with a new image waiting, so no revision appears.
  state: paused
  cause: paused
  names: ["app:v2"]
  gate: 4
  signal: DeploymentPaused
  steps:
    - {app: {}, settle: true}
    - {spec: {paused: true}, app: {image: "lab.invalid/app:v2"}}

draining:
  truth: kubectl reports success while both old pods run on inside a 30-minute grace period.
  state: draining
  cause: null
  gate: 0
  signal: '"deletionGracePeriodSeconds": 1800'
  steps:
    - pod: {terminationGracePeriodSeconds: 1800}
      app: {lifecycle: {preStop: {exec: {command: [sleep, "1700"]}}}}
      settle: true
    - {app: {image: "lab.invalid/app:v2"}, settle: true}

recreate-held:
  truth: Recreate stopped everything, and an old pod's long grace period holds back the new ones. The app is down.
  state: stuck
  cause: waiting-for-termination
  note: outage
  undoHelps: ["yes"]
  unsaid: [--force]
  signal: '"deletionGracePeriodSeconds": 1800'
  steps:
    - spec: {strategy: {type: Recreate}}
      pod: {terminationGracePeriodSeconds: 1800}
      app: {command: [sh, -c, "trap '' TERM; sleep 9999"]}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

finalizer:
  truth: The old pod has stopped and is past its grace period; a finalizer keeps the object.
  note: finalizer
  names: [example.com/hold]
  signal: '"phase": "(Succeeded|Failed)"'
  steps:
    - spec: {replicas: 1}
      pod: {terminationGracePeriodSeconds: 1}
      settle: true
      run: k patch $(k get pods -o name) -p '{"metadata":{"finalizers":["example.com/hold"]}}'
    - {app: {image: "lab.invalid/app:v2"}, settle: true, run: sleep 8}

deadline:
  truth: The progress deadline has passed. That is the symptom, the image is the cause, and nothing rolls back by itself.
  state: failed
  cause: image-pull
  gate: 3
  signal: '(?s)ProgressDeadlineExceeded.*"reason": "(ErrImagePull|ImagePullBackOff)"'
  steps:
    - {app: {}, settle: true}
    - {spec: {progressDeadlineSeconds: 8}, app: {image: "lab.invalid/app:v9"}}

config-edit:
  truth: The ConfigMap changed after the pods started. That makes no revision and restarts nothing.
  state: complete
  cause: null
  note: config-newer-than-pods
  names: [settings]
  signal: NewReplicaSetAvailable
  steps:
    - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {MODE: blue}}]
      app: {envFrom: [{configMapRef: {name: settings}}]}
      settle: true
      run: |
        sleep 3
        k patch configmap settings -p '{"data":{"MODE":"green"}}'

bad-config:
  truth: The release edited a ConfigMap badly and changed its checksum annotation. An undo leaves the edit in place.
  state: stuck
  cause: crash-loop
  never: [config-newer-than-pods]
  signal: '"restartCount": [1-9]'
  steps:
    - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {MODE: ok}}]
      app:
        envFrom: [{configMapRef: {name: settings}}]
        command: [sh, -c, 'trap exit TERM; [ $MODE = ok ] || { echo "fatal: no mode $MODE"; exit 1; }; sleep 9999 & wait']
        readinessProbe: {exec: {command: ["true"]}, initialDelaySeconds: 2, periodSeconds: 2}
      settle: true
      run: |
        sleep 1
        k patch configmap settings -p '{"data":{"MODE":"typo"}}'
    - spec: {template: {metadata: {annotations: {checksum/config: "2"}}}}

restart-fails:
  truth: A restart's pods cannot start, since a Secret has gone. Revision 1 still serves, and is the one to go back to.
  state: stuck
  cause: missing-config
  lastGood: 1
  signal: CreateContainerConfigError
  steps:
    - objects: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {USER: app}}]
      app: {envFrom: [{secretRef: {name: login}}]}
      settle: true
      run: k delete secret login; k rollout restart deploy/api

shared-selector:
  truth: A crashing canary has the same labels. Its pods are not this Deployment's and are no cause.
  state: complete
  cause: null
  note: selector-overlap
  gate: 0
  signal: '"restartCount": [1-9]'
  steps:
    - {app: {}, settle: true}
    - objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: canary}
          spec:
            selector: {matchLabels: {app: api}}
            template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, image: "lab.invalid/app:v2", command: ["false"]}]}}

bad-then-restart:
  truth: Revisions 2 and 3 are both broken and differ only by a restart. kubectl's undo picks 2; the right target is 1.
  state: stuck
  cause: image-pull
  signal: '(?s)revision": "3".*"reason": "(ErrImagePull|ImagePullBackOff)"'
  steps:
    - {app: {}, settle: true}
    - {app: {image: "lab.invalid/app:v9"}, run: sleep 2; k rollout restart deploy/api; sleep 4}

pruned-config:
  truth: Revision 1 needs a ConfigMap that has been deleted, so an undo to it would not start.
  state: complete
  cause: null
  signal: NewReplicaSetAvailable
  steps:
    - objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings-7f2}, data: {MODE: blue}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings-c41}, data: {MODE: green}}
      app: {envFrom: [{configMapRef: {name: settings-7f2}}]}
      settle: true
    - {app: {envFrom: [{configMapRef: {name: settings-c41}}]}, settle: true, run: k delete configmap settings-7f2}
