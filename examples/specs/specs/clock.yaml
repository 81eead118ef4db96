kind: ArchiveUploadSpec
name: clock
include:
  # One file is used as it is.
  - clock/clock.js
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: clock
spec:
  environment:
    name: example-node
  deployment:
    url: archive://clock
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: clock
spec:
  environment:
    name: example-node
  package:
    packageref:
      name: clock
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: clock
spec:
  relativeurl: /clock
  methods: [GET]
  functionref:
    type: name
    name: clock
