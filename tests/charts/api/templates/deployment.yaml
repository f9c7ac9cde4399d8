apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
    spec:
      serviceAccountName: default
      hostNetwork: false
      containers:
        - name: app
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              port: 8080
          resources: {{- toYaml .Values.resources | nindent 12 }}
          env:
            - name: POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: DATABASE
              value: {{ .Values.databasePassword | quote }}
            {{- toYaml .Values.env | nindent 12 }}
      volumes:
        - name: settings
          secret:
            secretName: {{ .Release.Name }}
