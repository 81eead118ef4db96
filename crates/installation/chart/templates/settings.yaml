{{- range .Values.namespaces }}
{{- if not (has . (list $.Release.Namespace "default" "fission" "knative-serving" "kubeless")) }}
{{- template "hearth.namespace" . }}
{{- end }}
{{- end }}
{{- if and (ne .Release.Namespace "fission") (or (has "fission" .Values.dialects) (has "fission" .Values.namespaces)) }}
{{- template "hearth.namespace" "fission" }}
{{- end }}
{{- if and (ne .Release.Namespace "knative-serving") (or (has "knative" .Values.dialects) (has "knative-serving" .Values.namespaces)) }}
{{- template "hearth.namespace" "knative-serving" }}
{{- end }}
{{- if and (ne .Release.Namespace "kubeless") (or (has "kubeless" .Values.dialects) (has "kubeless" .Values.namespaces)) }}
{{- template "hearth.namespace" "kubeless" }}
{{- end }}
---
# For clients, and for the next `hearth install`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hearth
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "settings" }}
data:
  values.json: {{ omit .Values "global" | toJson | toJson }}
{{- if has "knative" .Values.dialects }}
{{- range list "autoscaler" "defaults" "deployment" "domain" "features" "gc" "logging" "network" "observability" }}
{{- $isSet := and (eq . "domain") $.Values.domain }}
{{- if or $isSet (not (lookup "v1" "ConfigMap" "knative-serving" (print "config-" .))) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-{{ . }}
  namespace: knative-serving
  annotations: {helm.sh/resource-policy: keep}
{{- if $isSet }}
data:
  {{ toJson $.Values.domain }}: ""
{{- end }}
{{- end }}
{{- end }}
{{- end }}
