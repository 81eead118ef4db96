kind: ArchiveUploadSpec
name: words
include:
  # Paths start at the parent of this folder. Several matches become a zip.
  - words/*.py
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: words
spec:
  environment:
    name: example-python
  deployment:
    url: archive://words
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: words
spec:
  environment:
    name: example-python
  package:
    packageref:
      name: words
    functionName: handler.main
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: words
spec:
  relativeurl: /words
  methods: [POST]
  functionref:
    type: name
    name: words
