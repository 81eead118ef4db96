---
apiVersion: v1
kind: Service
metadata:
  name: hearth-gateway
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "gateway" }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ toJson .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ toJson .Values.service.externalTrafficPolicy }}
  {{- end }}
  selector: {{ template "hearth.labels" "gateway" }}
  ports:
    - name: http
      port: 80
      targetPort: public
      {{- if and .Values.service.nodePort (ne .Values.service.type "ClusterIP") }}
      nodePort: {{ toJson .Values.service.nodePort }}
      {{- end }}
    - name: https
      port: 443
      targetPort: https
      {{- if and .Values.service.httpsNodePort (ne .Values.service.type "ClusterIP") }}
      nodePort: {{ toJson .Values.service.httpsNodePort }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: hearth-private
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "gateway" }}
spec:
  selector: {{ template "hearth.labels" "gateway" }}
  ports:
    - {name: http, port: 80, targetPort: workload}
{{- if has "fission" .Values.dialects }}
---
# Functions call each other at router.fission.
apiVersion: v1
kind: Service
metadata:
  name: router
  namespace: fission
  labels: {{ template "hearth.labels" "gateway" }}
spec:
  type: ExternalName
  externalName: {{ print "hearth-private." .Release.Namespace ".svc." .Values.clusterDomain | toJson }}
---
# Fission's CLI looks for it by its label.
apiVersion: v1
kind: Service
metadata:
  name: storagesvc
  namespace: fission
  labels: {app.kubernetes.io/name: hearth, application: fission-storage}
spec:
  type: ExternalName
  externalName: {{ print "hearth-controller." .Release.Namespace ".svc." .Values.clusterDomain | toJson }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hearth-gateway
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "gateway" }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ template "hearth.labels" "gateway" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hearth-gateway
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "gateway" }}
spec:
  replicas: {{ toJson .Values.gateways }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ template "hearth.labels" "gateway" }}
  template:
    metadata:
      labels: {{ template "hearth.labels" "gateway" }}
      {{- with .Values.gateway.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: hearth-gateway
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A gateway that is told to stop serves for 5 s more, and then drains for at most 300.
      terminationGracePeriodSeconds: 330
      securityContext: {{ template "hearth.podSecurity" }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.gateway.nodeSelector }}
      tolerations: {{ toJson .Values.gateway.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ template "hearth.labels" "gateway" }}
      containers:
        - name: gateway
          image: {{ toJson .Values.image }}
          imagePullPolicy: {{ toJson .Values.imagePullPolicy }}
          args:
            - gateway
            - --controller=hearth-controller.{{ .Release.Namespace }}.svc:8443
            - --tls-dir=/etc/hearth/tls
            - --public-https-port={{ toJson .Values.publicHttpsPort }}
            {{- if ne .Values.callers.trustedProxies "auto" }}
            - {{ print "--trusted-proxies=" .Values.callers.trustedProxies | toJson }}
            {{- else if eq .Values.service.type "ClusterIP" }}
            - --trusted-proxies=private
            {{- end }}
            {{- with .Values.callers.maxConnections }}
            - --max-connections={{ toJson . }}
            {{- end }}
            {{- with .Values.callers.maxConnectionsPerAddress }}
            - --max-connections-per-address={{ toJson . }}
            {{- end }}
            - --client-timeout={{ toJson .Values.callers.timeoutSeconds }}
            {{- with .Values.callers.maxBodyBytes }}
            - --max-body={{ toJson . }}
            {{- end }}
            {{- if .Values.callers.loginSecret }}
            - --fission-login=/etc/hearth/login
            {{- end }}
          env:
            - {name: HEARTH_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HEARTH_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- template "hearth.otel" .Values.otel }}
            {{- with .Values.logLevel }}
            - {name: HEARTH_LOG, value: {{ print "warn,hearth=" . | toJson }}}
            {{- end }}
          ports:
            - {name: public, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: workload, containerPort: 8081}
            - {name: peers, containerPort: 8083}
            - {name: health, containerPort: 8084}
          startupProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3600
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.gateway.resources }}
          securityContext: {{ template "hearth.containerSecurity" }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tls, mountPath: /etc/hearth/tls, readOnly: true}
            {{- if .Values.otel.secret }}
            - {name: otel, mountPath: /etc/hearth/otel, readOnly: true}
            {{- end }}
            {{- if .Values.callers.loginSecret }}
            - {name: login, mountPath: /etc/hearth/login, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.callers.loginSecret }}
        - {name: login, secret: {secretName: {{ toJson . }}}}
        {{- end }}
        {{- with .Values.otel.secret }}
        - {name: otel, secret: {secretName: {{ toJson . }}, optional: true}}
        {{- end }}
        # The controller makes and renews it.
        - {name: tls, secret: {secretName: hearth-gateway-tls}}
