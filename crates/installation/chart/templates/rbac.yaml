{{- /* What the controller may do wherever it serves. */ -}}
{{- define "hearth.servingRules" }}
{{- if has "fission" .Values.dialects }}
  # A build records its result, a canary shifts weights, and Fission's own finalizers come off.
  - apiGroups: [fission.io]
    resources: {{ template "hearth.resources.fission.io" }}
    verbs: [get, list, watch, patch]
  - apiGroups: [fission.io]
    resources: {{ template "hearth.status.fission.io" }}
    verbs: [patch]
  - apiGroups: [fission.io]
    resources: {{ template "hearth.finalizers.fission.io" }}
    verbs: [update]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch, create, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- if has "knative" .Values.dialects }}
  - apiGroups: [serving.knative.dev]
    resources: {{ template "hearth.resources.serving.knative.dev" }}
    verbs: [get, list, watch, patch]
  - apiGroups: [serving.knative.dev]
    resources: [configurations, revisions, routes]
    verbs: [create]
  - apiGroups: [serving.knative.dev]
    resources: [revisions]
    verbs: [delete]
  - apiGroups: [serving.knative.dev]
    resources: {{ template "hearth.status.serving.knative.dev" }}
    verbs: [patch]
  - apiGroups: [serving.knative.dev]
    resources: {{ template "hearth.finalizers.serving.knative.dev" }}
    verbs: [update]
{{- end }}
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims]
    verbs: [get, list, watch]
  # It writes the Secrets that hold agents' tickets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
{{- end }}

{{- define "hearth.userRules" }}
{{- if has "fission" (index . 0) }}
  - apiGroups: [fission.io]
    resources: {{ template "hearth.resources.fission.io" }}
    verbs: {{ index . 1 }}
{{- end }}
{{- if has "knative" (index . 0) }}
  - apiGroups: [serving.knative.dev]
    resources: {{ template "hearth.resources.serving.knative.dev" }}
    verbs: {{ index . 1 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hearth-controller
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hearth-gateway
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "gateway" }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hearth-controller
  labels: {{ template "hearth.labels" "controller" }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [hearth]
    verbs: [get, patch]
{{- if and (has "knative" .Values.dialects) (not .Values.namespaces) }}
  - apiGroups: [networking.internal.knative.dev]
    resources: {{ template "hearth.resources.networking.internal.knative.dev" }}
    verbs: [get, list, watch]
{{- end }}
{{- if not .Values.namespaces }}
{{- template "hearth.servingRules" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hearth-controller
  labels: {{ template "hearth.labels" "controller" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hearth-controller}
subjects: [{{ template "hearth.controller" . }}]
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hearth-serving
  namespace: {{ toJson . }}
  labels: {{ template "hearth.labels" "controller" }}
rules:
{{- template "hearth.servingRules" $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hearth-serving
  namespace: {{ toJson . }}
  labels: {{ template "hearth.labels" "controller" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hearth-serving}
subjects: [{{ template "hearth.controller" $ }}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hearth-controller
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [hearth-keys, hearth-token, hearth-authority, hearth-gateway-tls]
    verbs: [get, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hearth-controller]
    verbs: [get, patch]
  # To see that the lease's holder has gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hearth-controller
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hearth-controller}
subjects: [{{ template "hearth.controller" . }}]
{{- if has "knative" .Values.dialects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hearth-settings
  namespace: knative-serving
  labels: {{ template "hearth.labels" "controller" }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hearth-settings
  namespace: knative-serving
  labels: {{ template "hearth.labels" "controller" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hearth-settings}
subjects: [{{ template "hearth.controller" . }}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hearth-view
  labels:
    app.kubernetes.io/name: hearth
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
{{- template "hearth.userRules" list .Values.dialects "[get, list, watch]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hearth-edit
  labels:
    app.kubernetes.io/name: hearth
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
{{- template "hearth.userRules" list .Values.dialects "[create, update, patch, delete, deletecollection]" }}
