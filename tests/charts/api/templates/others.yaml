apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  database: {{ .Values.databasePassword | b64enc | quote }}
{{- if .Values.endpoints }}
---
apiVersion: v1
kind: Endpoints
metadata:
  name: legacy
{{- end }}
