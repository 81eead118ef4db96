apiVersion: fission.io/v1
kind: Environment
metadata:
  name: example-python
spec:
  version: 3
  poolsize: 1
  runtime:
    image: ghcr.io/fission/python-env
---
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: example-node
spec:
  version: 3
  poolsize: 1
  runtime:
    image: ghcr.io/fission/node-env
