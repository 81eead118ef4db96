{{- /* `hearth install` renders these templates too. Of Helm's functions, it has those in src/chart.rs. */ -}}

{{- define "hearth.labels" -}}
{app.kubernetes.io/name: hearth, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "hearth.controller" -}}
{kind: ServiceAccount, name: hearth-controller, namespace: {{ toJson .Release.Namespace }}}
{{- end }}

{{- define "hearth.podSecurity" -}}
{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "hearth.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- /* Entries of a container's env. The Secret is optional, so that a missing one stops no request. */ -}}
{{- define "hearth.otel" }}
            {{- range $name, $value := .variables }}
            - {name: {{ toJson $name }}, value: {{ print $value | toJson }}}
            {{- end }}
            {{- with .secret }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom: {secretKeyRef: {name: {{ toJson . }}, key: headers, optional: true}}
            {{- end }}
{{- end }}

{{- /* Others may have made it, and users keep objects in it. */ -}}
{{- define "hearth.namespace" }}
{{- if not (lookup "v1" "Namespace" "" .) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ toJson . }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- end }}
