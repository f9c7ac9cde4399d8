# Opens rolltop on the Deployment selected in k9s, with Shift-W.
# Save it as rolltop.yaml in k9s's plugins folder, usually ~/.config/k9s/plugins/.
plugins:
  rolltop:
    shortCut: Shift-W
    description: Watch rollout
    scopes: [deployments]
    command: rolltop
    background: false
    args: [deploy/$NAME, --namespace=$NAMESPACE, --context=$CONTEXT, --kubeconfig=$KUBECONFIG]
