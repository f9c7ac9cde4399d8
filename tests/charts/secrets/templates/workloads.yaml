{{- $step := int .Values.step }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: {{ if eq $step 1 }}0{{ else }}1{{ end }}
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: app
          image: lab.invalid/app:v1
          command:
            - sh
            - -c
            - 'echo "sent $(echo -n "$user:$licence" | base64)"; echo "$copy" >/dev/termination-log; echo "error: $user on $port refused $licence"; exit 1'
          args: [--requirepass, PLANTED-arg-{{ $step }}, --zone=z{{ $step }}]
          envFrom: [{secretRef: {name: outside}}]
          env: [{name: copy, valueFrom: {secretKeyRef: {name: own, key: conn}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ if eq $step 1 }}0{{ else }}1{{ end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: lab.invalid/app:v1
          env: [{name: DB_PASSWORD, value: "PLANTED-env-{{ $step }}"}]
          readinessProbe:
            exec: {command: [sh, -c, 'echo "no login with $DB_PASSWORD"; exit 1']}
            periodSeconds: 1
{{- if eq $step 2 }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: post-upgrade}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: lab.invalid/app:v1
          command: [sh, -c, 'set -x; false migrate "$conn"']
          envFrom: [{secretRef: {name: own}}]
{{- end }}
