# A Knative Service with two Revisions. The new one gets a fifth of the requests, and a URL of its own.
#
#   hearth apply examples/split
#   curl <either printed URL>
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: split
spec:
  template:
    metadata:
      name: split-old
    spec:
      containers:
        - image: ghcr.io/knative/helloworld-go:latest
          env:
            - {name: TARGET, value: old world}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: split
spec:
  template:
    metadata:
      name: split-new
    spec:
      containers:
        - image: ghcr.io/knative/helloworld-go:latest
          env:
            - {name: TARGET, value: new world}
  traffic:
    - {revisionName: split-old, percent: 80}
    - {revisionName: split-new, percent: 20, tag: new}
