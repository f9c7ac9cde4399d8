# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: api
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
  labels: &labels
    app: api
spec:
  replicas: 10 # at peak
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: api
          image: registry.example.com/shop/api:2.5.0
          env:
          readinessProbe:
            httpGet: {path: /ready, port: http}
            initialDelaySeconds: 20
          resources:
            requests: {cpu: 0.5}
            limits: {memory: 1Gi}
