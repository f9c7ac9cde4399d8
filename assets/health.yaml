# How the custom resources of well-known projects say that they are well. Each entry names the API docs that it follows.
#
#   signs      Tried in order, and the first that matches decides. If none does, the general rule looks for trouble.
#              A sign is TYPE=STATUS, TYPE=STATUS/REASON or phase=PHASE, and what it means:
#                healthy   it gets a tick
#                working   it is progressing, and stuck after ten minutes with no change
#                waiting   it is progressing, and may wait for a person or a timer for any time
#                failed    it is stuck
#                paused    it is a note, with no say in the verdict
#   within     Lists in the status whose items have conditions of their own.
#   scales     Where it names the workload whose replicas it sets.
#   rollsOut   It runs the pod template of that workload, so a new template is work that it has yet to do.
#   optionalStatus   It may never get a status. Any other kind here is progressing until it has one.
#
# An Argo Rollout is not here, since it is followed as a workload.

# https://cert-manager.io/docs/reference/api-docs/
- group: cert-manager.io
  kinds: [Certificate]
  signs:
    - [Ready=True, healthy] # It serves while it is being renewed.
    - [Issuing=True, working]
    - [Issuing=False, failed]
    - [Ready=False/DoesNotExist, working]
- group: cert-manager.io
  kinds: [Issuer, ClusterIssuer]
  signs: &ready
    - [Ready=True, healthy]
    - [Ready=False, failed]

# https://external-secrets.io/latest/api/spec/
- group: external-secrets.io
  kinds: [ExternalSecret, PushSecret, SecretStore, ClusterSecretStore]
  signs: *ready
- group: external-secrets.io
  kinds: [ClusterExternalSecret, ClusterPushSecret]
  optionalStatus: true # It has none while it selects no namespace.
  signs:
    - [Ready=True, healthy]
    - [Ready=False, failed]
    - [NotReady=True, failed]
    - [PartiallyReady=True, failed]

# https://gateway-api.sigs.k8s.io/reference/spec/
- group: gateway.networking.k8s.io
  kinds: [GatewayClass, Gateway]
  within: [listeners]
  signs: &accepted
    - [Accepted=False/Pending, working]
    - [Accepted=False, failed]
    - [ResolvedRefs=False, failed]
    - [Conflicted=True, failed]
    - [Programmed=False/Invalid, failed]
    - [Programmed=False, working]
    - [Programmed=Unknown, working]
    - [Accepted=Unknown, working]
    - [Accepted=True, healthy]
- group: gateway.networking.k8s.io
  kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute, BackendTLSPolicy]
  within: [parents, ancestors]
  optionalStatus: true # Only the controller of a parent writes one.
  signs: *accepted

# https://keda.sh/docs/latest/reference/scaledobject-spec/
- group: keda.sh
  kinds: [ScaledObject, ScaledJob]
  scales: /spec/scaleTargetRef
  signs:
    - [Paused=True, paused]
    - [Ready=False, failed]
    - [Ready=Unknown/PartialTriggerError, failed]
    - [Fallback=True, failed]
    - [Ready=True, healthy]

# https://fluxcd.io/flux/components/
- group: kustomize.toolkit.fluxcd.io
  kinds: [Kustomization]
  signs: &flux
    - [Stalled=True, failed]
    - [Ready=False/DependencyNotReady, working]
    - [Ready=False/Progressing, working]
    - [Ready=False, failed]
    - [Ready=Unknown, working]
    - [Ready=True, healthy]
- { group: helm.toolkit.fluxcd.io, kinds: [HelmRelease], signs: *flux }
- { group: source.toolkit.fluxcd.io, kinds: [GitRepository, OCIRepository, Bucket, HelmChart], signs: *flux }
- group: source.toolkit.fluxcd.io
  kinds: [HelmRepository]
  optionalStatus: true # One of type oci has none.
  signs: *flux
- { group: image.toolkit.fluxcd.io, kinds: [ImageRepository, ImagePolicy, ImageUpdateAutomation], signs: *flux }
- { group: notification.toolkit.fluxcd.io, kinds: [Receiver], signs: *flux }

# https://docs.flagger.app/usage/how-it-works#canary-status
- group: flagger.app
  kinds: [Canary]
  scales: /spec/targetRef
  rollsOut: true
  signs:
    - [phase=Initialized, healthy]
    - [phase=Succeeded, healthy]
    - [phase=Failed, failed]
    - [phase=Waiting, waiting]
    - [phase=WaitingPromotion, waiting]
    - [Promoted=Unknown, working]

# https://knative.dev/docs/serving/reference/serving-api/
- group: serving.knative.dev
  kinds: [Service, Configuration, Route, Revision, DomainMapping]
  signs: *ready

# https://prometheus-operator.dev/docs/api-reference/api/
- group: monitoring.coreos.com
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  optionalStatus: true # Older operators write none.
  signs:
    - [Reconciled=False, failed]
    - [Available=True, healthy]
    # Its StatefulSets tell whether the pods are starting or failing.
    - [Available=False, working]
    - [Available=Degraded, working]

# https://argoproj.github.io/argo-rollouts/features/analysis/
- group: argoproj.io
  kinds: [AnalysisRun, Experiment]
  signs:
    - [phase=Successful, healthy]
    - [phase=Pending, working]
    - [phase=Running, waiting] # It measures for as long as it was told to.
    - [phase=Inconclusive, waiting]
    - [phase=Failed, failed]
    - [phase=Error, failed]
