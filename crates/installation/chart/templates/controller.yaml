{{- if not .Values.storage.s3.bucket }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hearth-artifacts
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.class }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: {storage: {{ toJson .Values.storage.size }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: hearth-controller
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
spec:
  selector: {{ template "hearth.labels" "controller" }}
  ports:
    - {name: tls-hub, port: 8443}
    - {name: https-webhook, port: 9443}
    - {name: http-operator, port: 8081}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hearth-controller
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ template "hearth.labels" "controller" }}
spec:
  replicas: 1
  # Only the lease's holder is ready, so the old pod must not wait for the new. That starts while the old stops.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels: {{ template "hearth.labels" "controller" }}
  template:
    metadata:
      labels: {{ template "hearth.labels" "controller" }}
      {{- with .Values.controller.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: hearth-controller
      enableServiceLinks: false
      securityContext: {{ template "hearth.podSecurity" }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.controller.nodeSelector }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      containers:
        - name: controller
          image: {{ required "set image to hearth's image" .Values.image | toJson }}
          imagePullPolicy: {{ toJson .Values.imagePullPolicy }}
          args: [controller]
          env:
            - {name: HEARTH_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HEARTH_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # Without what it does not read, so that a change to that does not restart it.
            - name: HEARTH_VALUES
              value: {{ omit .Values "global" "service" "serviceMonitor" "gateway" "callers" "domain" "otel" | toJson | toJson }}
            {{- template "hearth.otel" .Values.otel }}
            {{- with .Values.logLevel }}
            - {name: HEARTH_LOG, value: {{ print "warn,hearth=" . | toJson }}}
            {{- end }}
            {{- if .Values.storage.s3.bucket }}
            {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef:
                  name: {{ required "set storage.s3.secret too" $.Values.storage.s3.secret | toJson }}
                  key: {{ . }}
            {{- end }}
            {{- end }}
          ports:
            - {name: hub, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
            - {name: operator, containerPort: 8081}
            - {name: health, containerPort: 8080}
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
          resources: {{ toJson .Values.controller.resources }}
          securityContext: {{ template "hearth.containerSecurity" }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: artifacts, mountPath: /var/lib/hearth}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.triggers.kafkaSecret }}
            - {name: kafka, mountPath: /etc/hearth/kafka, readOnly: true}
            {{- end }}
            {{- if .Values.triggers.natsSecret }}
            - {name: nats, mountPath: /etc/hearth/nats, readOnly: true}
            {{- end }}
            {{- if .Values.otel.secret }}
            - {name: otel, mountPath: /etc/hearth/otel, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.otel.secret }}
        - {name: otel, secret: {secretName: {{ toJson . }}, optional: true}}
        {{- end }}
        # Optional, so that a missing one stops only the triggers that need it.
        {{- with .Values.triggers.kafkaSecret }}
        - {name: kafka, secret: {secretName: {{ toJson . }}, optional: true}}
        {{- end }}
        {{- with .Values.triggers.natsSecret }}
        - {name: nats, secret: {secretName: {{ toJson . }}, optional: true}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- if .Values.storage.s3.bucket }}
        - {name: artifacts, emptyDir: {}}
        {{- else }}
        - {name: artifacts, persistentVolumeClaim: {claimName: hearth-artifacts}}
        {{- end }}
