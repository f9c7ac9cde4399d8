# The new pods are never created.

quota-cpu:
  truth: The quota has 100m of CPU left and the new pod asks for 900m. Stopping an old pod would not be enough.
  state: stuck
  cause: quota
  names: [compute, requests.cpu, 900m, 100m]
  never: [self-deadlock]
  signal: exceeded quota
  steps:
    - objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {requests.cpu: 120m}}}]
      app: {resources: {requests: {cpu: 10m}}}
      settle: true
    - app: {resources: {requests: {cpu: 900m}}}

quota-unspecified:
  truth: The quota counts memory limits, and the new template sets none.
  state: stuck
  cause: quota
  names: [compute, limits.memory]
  never: [self-deadlock]
  signal: must specify limits.memory
  steps:
    - objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {limits.memory: 1Gi}}}]
      app: {resources: {limits: {memory: 64Mi}}}
      settle: true
    - app: {resources: {limits: null}}

quota-replicasets:
  truth: The quota on ReplicaSets is used up, so the new revision cannot even be made.
  state: stuck
  cause: quota
  names: [count/replicasets.apps]
  never: [self-deadlock]
  signal: ReplicaSetCreateError
  steps:
    - objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: objects}, spec: {hard: {count/replicasets.apps: "1"}}}]
      app: {}
      settle: true
    - app: {image: "lab.invalid/app:v2"}

limit-range:
  truth: A LimitRange caps memory at 256Mi, and the new limit is 1Gi.
  state: stuck
  cause: admission-denied
  names: [LimitRange caps, 256Mi, 1Gi]
  signal: maximum memory usage
  steps:
    - objects:
        - apiVersion: v1
          kind: LimitRange
          metadata: {name: caps}
          spec: {limits: [{type: Container, max: {memory: 256Mi}, defaultRequest: {memory: 8Mi}}]}
      app: {}
      settle: true
    - app: {resources: {limits: {memory: 1Gi}}}

policy:
  truth: An admission policy refuses the new image.
  state: stuck
  cause: admission-denied
  names: [v2 is not signed]
  signal: v2 is not signed
  steps:
    - objects:
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingAdmissionPolicy
          metadata: {name: $NS}
          spec:
            matchConstraints:
              namespaceSelector: &here {matchLabels: {kubernetes.io/metadata.name: $NS}}
              resourceRules: &new-pods [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
            validations: [{expression: "!object.spec.containers[0].image.endsWith('v2')", message: v2 is not signed}]
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingAdmissionPolicyBinding
          metadata: {name: $NS}
          spec: {policyName: $NS, validationActions: [Deny]}
      app: {}
      settle: true
      run: &until-refused |
        for _ in {1..100}; do k run probe --image lab.invalid/app:v2 --dry-run=server 2>&1 || break; sleep 0.5; done
    - app: {image: "lab.invalid/app:v2"}

webhook-down:
  truth: A webhook that must approve every pod has no Service behind it. An undo's pods would be refused too.
  state: stuck
  cause: webhook-unreachable
  names: [pods.policy.example.com]
  undoHelps: ["no"]
  signal: failed calling webhook
  steps:
    - {spec: {replicas: 1}, settle: true}
    - objects:
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingWebhookConfiguration
          metadata: {name: $NS}
          webhooks:
            - name: pods.policy.example.com
              namespaceSelector: *here
              rules: *new-pods
              clientConfig: {service: {namespace: $NS, name: policy}}
              admissionReviewVersions: [v1]
              sideEffects: None
      run: *until-refused
    - app: {image: "lab.invalid/app:v2"}

no-service-account:
  truth: The new template names a ServiceAccount that does not exist.
  state: stuck
  cause: missing-service-account
  names: [billing]
  signal: serviceaccount \\"billing\\" not found
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {serviceAccountName: billing}

no-priority-class:
  truth: The new template names a PriorityClass that does not exist.
  state: stuck
  cause: admission-denied
  names: [urgent]
  signal: no PriorityClass
  steps:
    - {spec: {replicas: 1}, settle: true}
    - pod: {priorityClassName: urgent}
