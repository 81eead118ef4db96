{{- define "hearth.webhook" }}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      # The controller adds the caBundle.
      service: {name: hearth-controller, namespace: {{ toJson (index . 0) }}, port: 9443, path: {{ index . 1 }}}
{{- end }}

{{- define "hearth.servedObjects" }}
{{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
{{- end }}
    rules:
{{- if has "fission" .Values.dialects }}
      - apiGroups: [fission.io]
        apiVersions: ["*"]
        resources: {{ template "hearth.resources.fission.io" }}
        operations: [CREATE, UPDATE]
{{- end }}
{{- if has "knative" .Values.dialects }}
      - apiGroups: [serving.knative.dev]
        apiVersions: ["*"]
        resources: {{ template "hearth.resources.serving.knative.dev" }}
        operations: [CREATE, UPDATE]
      - apiGroups: [networking.internal.knative.dev]
        apiVersions: ["*"]
        resources: {{ template "hearth.resources.networking.internal.knative.dev" }}
        operations: [CREATE, UPDATE]
{{- end }}
{{- if has "kubeless" .Values.dialects }}
      - apiGroups: [kubeless.io]
        apiVersions: ["*"]
        resources: {{ template "hearth.resources.kubeless.io" }}
        operations: [CREATE, UPDATE]
{{- end }}
{{- end }}

{{- define "hearth.usersWrites" }}
    failurePolicy: Fail
    matchConditions:
      - name: not-by-hearth
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:hearth-controller'
      # Finalizers and owners come off even while the controller is away.
      - name: not-only-finalizers-or-owners
        expression: >-
          request.operation == 'CREATE' || object.?spec != oldObject.?spec
          || object.metadata.?labels != oldObject.metadata.?labels
          || object.metadata.?annotations != oldObject.metadata.?annotations
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hearth
  labels: {{ template "hearth.labels" "controller" }}
webhooks:
  - name: defaults.hearth.internal
    {{- template "hearth.webhook" list .Release.Namespace "/mutate" }}
    {{- template "hearth.servedObjects" . }}
    {{- template "hearth.usersWrites" . }}
  # What the controller writes gets its defaults too, but is never held up.
  - name: own-defaults.hearth.internal
    {{- template "hearth.webhook" list .Release.Namespace "/default" }}
    {{- template "hearth.servedObjects" . }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    matchConditions:
      - name: by-hearth
        expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hearth-controller'
      - name: new-spec
        expression: request.operation == 'CREATE' || object.?spec != oldObject.?spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hearth
  labels: {{ template "hearth.labels" "controller" }}
webhooks:
  - name: validation.hearth.internal
    {{- template "hearth.webhook" list .Release.Namespace "/validate" }}
    {{- template "hearth.servedObjects" . }}
    {{- template "hearth.usersWrites" . }}
{{- if has "knative" .Values.dialects }}
  - name: settings.hearth.internal
    {{- template "hearth.webhook" list .Release.Namespace "/settings" }}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: knative-serving}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    failurePolicy: Fail
    matchConditions:
      - name: new-settings
        expression: >-
          request.name.startsWith('config-') && has(object.data)
          && (request.operation == 'CREATE' || object.?data != oldObject.?data)
{{- end }}
{{- if has "kubeless" .Values.dialects }}
  - name: kubeless-settings.hearth.internal
    {{- template "hearth.webhook" list .Release.Namespace "/settings" }}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kubeless}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    failurePolicy: Fail
    matchConditions:
      - name: not-by-hearth
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:hearth-controller'
      - name: new-settings
        expression: >-
          request.name == 'kubeless-config' && (request.operation == 'CREATE' || object.?data != oldObject.?data)
{{- end }}
