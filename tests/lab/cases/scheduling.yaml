# The new pods get no node.

limit-as-request:
  truth: No request is set, so it defaults to the limit of 64 CPUs. Here lowering the limit does help.
  state: stuck
  cause: insufficient-resources
  names: [64 cpu, defaults to the limit]
  never: [self-deadlock]
  signal: Insufficient cpu
  steps:
    - {spec: {replicas: 1}, settle: true}
    - app: {resources: {limits: {cpu: "64"}}}

greedy-init:
  truth: The app asks for little, but its init container asks for 4Ti, and the pod needs the larger.
  state: stuck
  cause: insufficient-resources
  names: [4Ti, migrate, frees nothing]
  signal: Insufficient memory
  steps:
    - {app: {resources: {requests: {memory: 8Mi}, limits: {memory: 64Mi}}}, settle: true}
    - pod: {initContainers: [{name: migrate, image: "lab.invalid/app:v1", command: ["true"], resources: {requests: {memory: 4Ti}}}]}

no-gpu:
  truth: The new pod asks for a device that no node has.
  state: stuck
  cause: insufficient-resources
  names: [example.com/gpu]
  signal: Insufficient example.com/gpu
  steps:
    - {spec: {replicas: 1}, settle: true}
    - app: {resources: {limits: {example.com/gpu: 1}}}

host-port:
  truth: The Deployment's own old pod holds the host port on the only node, and may not stop first.
  state: stuck
  cause: host-port
  note: self-deadlock
  names: ["18471", maxUnavailable]
  signal: free ports
  steps:
    - {spec: {replicas: 1}, app: {ports: [{containerPort: 8080, hostPort: 18471}]}, settle: true}
    - app: {image: "lab.invalid/app:v2"}

host-port-taken:
  truth: Another workload's pod holds the host port. That is no deadlock with itself.
  state: stuck
  cause: host-port
  names: ["18472", another workload]
  never: [self-deadlock]
  signal: free ports
  steps:
    - objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: ingress}
          spec: {containers: [{name: app, image: "lab.invalid/app:v1", ports: [{containerPort: 8080, hostPort: 18472}]}]}
      app: {}
      settle: true
    - app: {ports: [{containerPort: 8080, hostPort: 18472}]}

affinity:
  truth: The new pod must run beside a cache pod, and there is none.
  state: stuck
  cause: affinity
  names: [app=cache]
  signal: pod affinity rules
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}}

node-affinity:
  truth: Node affinity asks for an architecture that no node has.
  state: stuck
  cause: node-selector
  names: [kubernetes.io/arch, s390x]
  signal: node affinity/selector
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [s390x]}]}]}}}}

spread-unlabelled:
  truth: The pods must spread over racks, and no node says which rack it is in.
  state: stuck
  cause: topology-spread
  names: [example.com/rack]
  signal: missing required label
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: api}}}]}

missing-claim:
  truth: The claim named uploads does not exist.
  state: stuck
  cause: volume-claim
  names: [uploads, does not exist]
  signal: persistentvolumeclaim \\"uploads\\" not found
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {volumes: [{name: store, persistentVolumeClaim: {claimName: uploads}}]}

volume-elsewhere:
  truth: The claim's volume is tied to a node that is not there.
  state: stuck
  cause: volume-claim
  names: [data]
  signal: node affinity
  steps:
    - objects:
        - apiVersion: v1
          kind: PersistentVolume
          metadata: {name: $NS}
          spec:
            capacity: {storage: 1Gi}
            accessModes: [ReadWriteOnce]
            claimRef: {namespace: $NS, name: data}
            local: {path: /run/data}
            nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-z]}]}]}}
        - apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], volumeName: $NS, resources: {requests: {storage: 1Gi}}}
      app: {}
      settle: true
      run: k wait pvc/data --for=jsonpath={.status.phase}=Bound --timeout=90s
    - pod: {volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]}

single-pod-volume:
  truth: The Deployment's own old pod holds a ReadWriteOncePod claim, and may not stop first.
  state: stuck
  cause: volume-claim
  note: self-deadlock
  names: [data, ReadWriteOncePod, Recreate]
  signal: ReadWriteOncePod access mode
  steps:
    - objects:
        - apiVersion: v1
          kind: PersistentVolume
          metadata: {name: $NS}
          spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], claimRef: {namespace: $NS, name: data}, hostPath: {path: /run/$NS}}
        - apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data}
          spec: {accessModes: [ReadWriteOncePod], volumeName: $NS, resources: {requests: {storage: 1Gi}}}
      spec: {replicas: 1}
      pod: {volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

node-coming:
  truth: The new pod fits nowhere yet, and an autoscaler (played by this case) has said that it is adding a node.
  state: progressing
  cause: waiting-for-node
  signal: TriggeredScaleUp
  steps:
    - {spec: {replicas: 1}, settle: true}
    - app: {resources: {requests: {cpu: "64"}}}
      until: Insufficient cpu
      run: |
        read -r pod uid < <(k get pods --field-selector spec.nodeName= -o jsonpath='{.items[0].metadata.name} {.items[0].metadata.uid}{"\n"}')
        k create -f - <<EOF
        {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "scale-up"}, "type": "Normal", "reason": "TriggeredScaleUp",
         "message": "pod triggered scale-up: [{big-pool 2->3 (max: 10)}]", "source": {"component": "cluster-autoscaler"},
         "count": 1, "firstTimestamp": "$(date -u +%FT%TZ)", "lastTimestamp": "$(date -u +%FT%TZ)",
         "involvedObject": {"kind": "Pod", "namespace": "$NS", "name": "$pod", "uid": "$uid"}}
        EOF
