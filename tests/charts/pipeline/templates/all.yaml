{{- if not .Values.renders }}{{ fail "a value is missing" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab.invalid/app:{{ .Values.tag }}
          command: [sh, -c, {{ printf "trap exit TERM; %s" .Values.script | quote }}]
          resources: {requests: {cpu: {{ .Values.cpu }}}, limits: {memory: {{ .Values.memory }}}}
          {{- with .Values.secret }}
          envFrom: [{secretRef: {name: {{ . }}}}]
          {{- end }}
          {{- if .Values.probe }}
          readinessProbe: {tcpSocket: {port: {{ .Values.port }}}, periodSeconds: 1}
          {{- end }}
{{- with .Values.db }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "lab.invalid/app:{{ . }}"}]}
{{- end }}
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers: [{name: migrate, image: "lab.invalid/app:v1", command: [sh, -c, {{ quote . }}]}]
{{- end }}
