{{- /* What the controller may do wherever it serves. */ -}}
{{- define "hearth.servingRules" }}
{{- if has "fission" .Values.dialects }}
  # A build records its result, a canary shifts weights, and Fission's own finalizers come off.
  - apiGroups: [fission.io]
    resources: {{ template "hearth.resources.fission.io" }}
    verbs: [get, list, watch, patch]
  # One that has promoted its canary goes, and the canary with it.
  - apiGroups: [fission.io]
    resources: [canaryconfigs]
    verbs: [delete]
  - apiGroups: [fission.io]
    resources: {{ template "hearth.status.fission.io" }}
    verbs: [patch]
  - apiGroups: [fission.io]
    resources: {{ template "hearth.finalizers.fission.io" }}
    verbs: [update]
  # A KubernetesWatchTrigger may name these, and Pods and Services.
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
{{- end }}
{{- if has "kubeless" .Values.dialects }}
  - apiGroups: [kubeless.io]
    resources: {{ template "hearth.resources.kubeless.io" }}
    verbs: [get, list, watch, patch]
  # These go with their Function.
  - apiGroups: [kubeless.io]
    resources: [httptriggers, cronjobtriggers]
    verbs: [delete]
  - apiGroups: [kubeless.io]
    resources: {{ template "hearth.status.kubeless.io" }}
    verbs: [patch]
  - apiGroups: [kubeless.io]
    resources: {{ template "hearth.finalizers.kubeless.io" }}
    verbs: [update]
  # A Function's Service lists the gateways, which no selector can reach from its namespace.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- if or (has "fission" .Values.dialects) (has "kubeless" .Values.dialects) }}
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
{{- if has "kubeless" (index . 0) }}
  - apiGroups: [kubeless.io]
    resources: {{ template "hearth.resources.kubeless.io" }}
    verbs: {{ index . 1 }}
{{- end }}
{{- end }}

{{- /* Takes the top level, a namespace that holds settings, and the verbs. */ -}}
{{- define "hearth.settingsRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hearth-settings
  namespace: {{ index . 1 }}
  labels: {{ template "hearth.labels" "controller" }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: {{ index . 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hearth-settings
  namespace: {{ index . 1 }}
  labels: {{ template "hearth.labels" "controller" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hearth-settings}
subjects: [{{ template "hearth.controller" (index . 0) }}]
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
  # To say so if one of them drops fields.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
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
{{- if has "kubeless" .Values.dialects }}
  # To see which gateways are ready.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [list, watch]
{{- end }}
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
{{- template "hearth.settingsRole" list . "knative-serving" "[list, watch]" }}
{{- end }}
{{- if has "kubeless" .Values.dialects }}
{{- template "hearth.settingsRole" list . "kubeless" "[get, list, watch, create]" }}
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
