# StatefulSets (3 replicas) and DaemonSets. The keys are in ../README.md; the answers are model-labelled.
# Each DaemonSet case keeps to simulated nodes of its own.

sts-healthy:
  kind: StatefulSet
  truth: Nothing is wrong.
  state: complete
  cause: null
  gate: 0
  signal: 'app:v2'
  steps:
    - {app: {}, settle: true}
    - {app: {image: "lab.invalid/app:v2"}, settle: true}

sts-bad-image:
  kind: StatefulSet
  truth: The highest pod cannot pull the new image, so the other two are never touched.
  state: stuck
  cause: image-pull
  names: [api-2]
  gate: 3
  signal: ErrImagePull|ImagePullBackOff
  steps:
    - {app: {}, settle: true}
    - app: {image: "lab.invalid/app:v9"}

# After https://github.com/kubernetes/kubernetes/issues/67250
sts-undone-still-stuck:
  kind: StatefulSet
  truth: The bad image was undone, but the controller waits for broken api-2 to be Ready before it will replace it. It must be deleted.
  state: stuck
  cause: outdated-pod
  names: [api-2, delete]
  gate: 3
  signal: ErrImagePull|ImagePullBackOff
  steps:
    - {app: {}, settle: true}
    - {app: {image: "lab.invalid/app:v9"}, until: ErrImagePull|ImagePullBackOff, run: "k rollout undo sts/api; sleep 3"}

# After https://github.com/helm/helm/issues/11773
sts-partition:
  kind: StatefulSet
  truth: Partition 2 holds api-0 and api-1 on the old revision, as asked.
  state: held
  cause: null
  names: [partition]
  gate: 0
  signal: 'app:v2'
  steps:
    - {app: {}, settle: true}
    - {spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}}, app: {image: "lab.invalid/app:v2"}, settle: true}

sts-on-delete:
  kind: StatefulSet
  truth: With OnDelete the new template reaches no pod until someone deletes one.
  state: held
  note: never-ran
  names: [OnDelete]
  gate: 0
  signal: 'app:v2'
  steps:
    - {spec: {updateStrategy: {type: OnDelete}}, until: '"readyReplicas": 3'}
    - app: {image: "lab.invalid/app:v2"}

sts-quota:
  kind: StatefulSet
  truth: The old api-2 is gone and the quota refuses its replacement. Only an event says so.
  state: stuck
  cause: quota
  names: [team]
  gate: 3
  signal: exceeded quota
  steps:
    - objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.memory: 64Mi}}}]
      app: {resources: {requests: {memory: 16Mi}}}
      settle: true
    - app: {resources: {requests: {memory: 48Mi}}}

# After https://github.com/kubernetes/kubernetes/issues/93934
ds-full-node:
  kind: DaemonSet
  truth: The new pod asks for more than sim-1 has left, so that node has no agent. The other nodes' reasons are noise.
  state: stuck
  cause: insufficient-resources
  names: ["does not fit on its own node, sim-1"]
  unsaid: [NodeAffinity, add a node]
  gate: 3
  signal: Insufficient cpu
  steps:
    - objects: [{apiVersion: v1, kind: Pod, metadata: {name: tenant}, spec: {nodeName: sim-1, containers: [{name: app, image: "lab.invalid/app:v1", resources: {requests: {cpu: "30"}}}]}}]
      run: k label node sim-1 sim-2 sim-3 pool=$NS --overwrite
    - {pod: {tolerations: &simulated [{key: lab, operator: Exists}], nodeSelector: {pool: ds-full-node}}, settle: true}
    - app: {resources: {requests: {cpu: "4"}}}

# After https://github.com/kubernetes/test-infra/pull/31706
ds-lost-node:
  kind: DaemonSet
  truth: Lost sim-4 uses the whole budget of 1, so no other node is updated, while the status says that none is unavailable.
  state: stuck
  cause: node-lost
  names: [sim-4]
  gate: 3
  signal: 'app:v2'
  steps:
    - run: k label node sim-4 sim-5 sim-6 pool=$NS --overwrite
    - {pod: {tolerations: *simulated, nodeSelector: {pool: ds-lost-node}, terminationGracePeriodSeconds: 1}, settle: true, run: k label node sim-4 lost=}
    # The controller may miss the taint, and counts again at the next edit.
    - run: |
        for _ in $(seq 120); do k get node sim-4 -o 'jsonpath={.spec.taints}' | grep -q unreachable && break; sleep 1; done
        k annotate daemonset api node=lost
    - until: '"numberMisscheduled": 1'
    - {app: {image: "lab.invalid/app:v2"}, run: sleep 10}

ds-selects-nothing:
  kind: DaemonSet
  truth: A mistyped node selector removed every pod at once. Kubernetes calls that a finished rollout of 0.
  state: degraded
  cause: node-selector
  names: [ds-selects-nothign]
  gate: 3
  signal: '"desiredNumberScheduled": 0'
  steps:
    - run: k label node sim-7 sim-8 pool=$NS --overwrite
    - {pod: {tolerations: *simulated, nodeSelector: {pool: ds-selects-nothing}}, settle: true}
    - pod: {nodeSelector: {pool: ds-selects-nothign}}

ds-replaced-at-once:
  kind: DaemonSet
  truth: No old pod was available, so the controller deleted all three together, although maxUnavailable is 1.
  state: progressing
  cause: null
  note: replaced-at-once
  names: [3 old pods]
  signal: 'app:v2'
  steps:
    - run: k label node sim-9 sim-10 sim-11 pool=$NS --overwrite
    - spec: {template: {metadata: {annotations: {lab.invalid/never-starts: "", lab.invalid/never-stops: ""}}}}
      pod: {tolerations: *simulated, nodeSelector: {pool: ds-replaced-at-once}, terminationGracePeriodSeconds: 600}
      until: '(?s)(ContainerCreating.*){3}'
    - run: sleep 2
    - {app: {image: "lab.invalid/app:v2"}, until: '(?s)(deletionTimestamp.*){3}'}
