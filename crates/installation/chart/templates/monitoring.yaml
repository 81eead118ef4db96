{{- if and .Values.serviceMonitor.enabled (has "monitoring.coreos.com/v1/ServiceMonitor" .Capabilities.APIVersions) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hearth
  namespace: {{ toJson .Release.Namespace }}
  labels:
    app.kubernetes.io/name: hearth
    {{- range $key, $value := omit .Values.serviceMonitor.labels "app.kubernetes.io/name" }}
    {{ toJson $key }}: {{ toJson $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {{ template "hearth.labels" "controller" }}
  endpoints:
    - port: http-operator
      path: /hearth/v1/metrics
      # The label `namespace` is the function's, not the controller's.
      honorLabels: true
      authorization:
        credentials: {name: hearth-token, key: token}
{{- end }}
