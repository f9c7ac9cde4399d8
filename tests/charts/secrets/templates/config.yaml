{{- $step := int .Values.step }}
apiVersion: v1
kind: Secret
metadata: {name: own}
stringData:
  conn: PLANTED-own-{{ $step }}
  user: postgres
  {{- if eq $step 3 }}
  # It is not quoted, so the API server refuses it, and quotes it.
  pin: 4711471147
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  DSN: app:PLANTED-dsn-{{ $step }}@tcp(db:3306)/shop
  redis.conf: |
    # same
    port 637{{ $step }}
    requirepass PLANTED-redis-{{ $step }}
  users.xml: |
    <password>PLANTED-xml-{{ $step }}</password>
  datasource.yaml: |
    secureJsonData:
      httpHeaderValue1: PLANTED-header-{{ $step }}
  pgpass: db:5432:shop:app:PLANTED-pgpass-{{ $step }}
