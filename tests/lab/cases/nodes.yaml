# Troubles that need more than one node: run `tests/lab/nodes 12` first. Each case keeps to nodes of its own.

taint:
  truth: The new pod is sent to a node whose taint it does not tolerate.
  state: stuck
  cause: taint
  names: ["dedicated=gpu:NoSchedule"]
  signal: untolerated taint
  steps:
    - pod: {tolerations: &simulated [{key: lab, operator: Exists}], nodeSelector: {kubernetes.io/hostname: sim-1}}
      run: k taint node sim-2 dedicated=gpu:NoSchedule --overwrite
      settle: true
    - pod: {nodeSelector: {kubernetes.io/hostname: sim-2}}

last-room:
  truth: The new pod fits only where the Deployment's own old pod is, which may not stop first.
  state: stuck
  cause: insufficient-resources
  note: self-deadlock
  names: [20 cpu, "12", sim-3]
  signal: Insufficient cpu
  steps:
    - spec: {replicas: 1}
      pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-3}}
      app: {resources: {requests: {cpu: "20"}}}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

cordoned:
  truth: The only node that the pod may use is cordoned.
  state: stuck
  cause: node-unavailable
  names: [sim-4, cordoned]
  signal: were unschedulable
  steps:
    - run: k uncordon sim-4
    - {pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-4}}, settle: true, run: k cordon sim-4}
    - app: {image: "lab.invalid/app:v2"}

spread:
  truth: The pods must spread evenly over two zones, and one zone's only node is tainted.
  state: stuck
  cause: topology-spread
  names: [topology.kubernetes.io/zone, maxSkew]
  signal: topology spread constraints
  steps:
    - run: k label node sim-5 sim-6 pool=spread --overwrite; k taint node sim-6 repair:NoSchedule --overwrite
    - spec: {replicas: 1}
      pod:
        tolerations: *simulated
        nodeSelector: {pool: spread}
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: api}}}]
      settle: true
    - app: {image: "lab.invalid/app:v2"}

multi-attach:
  truth: The new pod is on another node than the old pod, which holds their ReadWriteOnce volume and may not stop first.
  state: stuck
  cause: volume-mount
  note: self-deadlock
  names: [ReadWriteOnce, Recreate]
  signal: Multi-Attach error
  steps:
    - run: k annotate node sim-7 sim-8 volumes.kubernetes.io/controller-managed-attach-detach=true
    - objects:
        - apiVersion: v1
          kind: PersistentVolume
          metadata: {name: $NS}
          spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], claimRef: {namespace: $NS, name: data}, csi: {driver: disk.lab.invalid, volumeHandle: $NS}}
        - apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], volumeName: $NS, resources: {requests: {storage: 1Gi}}}
      spec: {replicas: 1}
      pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-7}, volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]}
      app: {volumeMounts: [{name: store, mountPath: /store}]}
      settle: true
      # Plays the storage driver, which reports the disk attached.
      run: |
        for _ in {1..100}; do
          attachment=$(k get volumeattachments -o jsonpath='{.items[?(@.spec.source.persistentVolumeName=="$NS")].metadata.name}')
          [[ -z $attachment ]] || break
          sleep 0.5
        done
        k patch volumeattachment "$attachment" --subresource status --type merge -p '{"status":{"attached":true}}'
    - until: SuccessfulAttachVolume
    - spec: {template: {metadata: {annotations: {lab.invalid/never-starts: ""}}}}
      pod: {nodeSelector: {kubernetes.io/hostname: sim-8}}

node-lost:
  truth: The rollout finished, and then its pods' node stopped reporting.
  state: degraded
  cause: node-lost
  note: outage
  names: [sim-9]
  signal: '(?s)MinimumReplicasUnavailable.*NodeNotReady'
  steps:
    - {pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-9}}, settle: true, run: k label node sim-9 lost=}

past-grace:
  truth: The old pod's node is lost, so nothing confirms that it has stopped, and Recreate waits for ever.
  state: stuck
  cause: waiting-for-termination
  note: past-grace
  names: [sim-10]
  signal: deletionTimestamp
  steps:
    - spec: {replicas: 1, strategy: {type: Recreate}}
      pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-10}, terminationGracePeriodSeconds: 1}
      settle: true
      run: k label node sim-10 lost=
    - until: NodeNotReady
    - app: {image: "lab.invalid/app:v2"}

room-soon:
  truth: The new pod needs the room of an old pod that is already stopping. Waiting will do.
  state: progressing
  cause: insufficient-resources
  names: [terminating, 20 cpu]
  never: [self-deadlock]
  signal: Insufficient cpu
  steps:
    - spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}, template: {metadata: {annotations: {lab.invalid/never-stops: ""}}}}
      pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-11}, terminationGracePeriodSeconds: 400}
      app: {resources: {requests: {cpu: "20"}}}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

room-too-late:
  truth: The new pod needs the room of an old pod that may take an hour to stop, long past the progress deadline.
  state: stuck
  cause: insufficient-resources
  names: [terminating, deadline]
  signal: Insufficient cpu
  steps:
    - spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}, template: {metadata: {annotations: {lab.invalid/never-stops: ""}}}}
      pod: {tolerations: *simulated, nodeSelector: {kubernetes.io/hostname: sim-12}, terminationGracePeriodSeconds: 3600}
      app: {resources: {requests: {cpu: "20"}}}
      settle: true
    - app: {image: "lab.invalid/app:v2"}
