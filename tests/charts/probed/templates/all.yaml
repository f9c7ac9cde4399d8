apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector: {matchLabels: {app: {{ .Values.selects }}}}
  template:
    metadata: {labels: {app: {{ .Values.selects }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: lab.invalid/app:{{ .Values.tag }}
          command: [sh, -c, 'trap exit TERM; touch /www/ok; httpd -f -p 8080 -h /www & wait']
          readinessProbe: {httpGet: {path: /ok, port: 8080}, periodSeconds: 2, timeoutSeconds: 10}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "lab.invalid/app:v1", command: ["true"]}]
{{- end }}
