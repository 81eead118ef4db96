# A function that reads a Secret as a variable and a ConfigMap as a file.
#
#   hearth apply examples/greeter
#   curl -H 'X-Token: example' <the printed URL, with a name in place of {name}>
apiVersion: v1
kind: Secret
metadata:
  name: greeter
stringData:
  token: example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeting: Good day
---
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: greeter
spec:
  version: 3
  poolsize: 1
  runtime:
    image: ghcr.io/fission/python-env
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: greeter
spec:
  environment:
    name: greeter
  deployment:
    type: literal
    # This file, in base64:
    #
    #   import os
    #   from pathlib import Path
    #
    #   from flask import request
    #
    #
    #   def main():
    #       if request.headers.get("X-Token") != os.environ["TOKEN"]:
    #           return "Send the token in X-Token.\n", 401
    #       greeting = Path("/configs/greeter/greeting").read_text()
    #       name = request.headers["X-Fission-Params-Name"]
    #       return f"{greeting}, {name}!\n", {"Content-Type": "text/plain"}
    literal: aW1wb3J0IG9zCmZyb20gcGF0aGxpYiBpbXBvcnQgUGF0aAoKZnJvbSBmbGFzayBpbXBvcnQgcmVxdWVzdAoKCmRlZiBtYWluKCk6CiAgICBpZiByZXF1ZXN0LmhlYWRlcnMuZ2V0KCJYLVRva2VuIikgIT0gb3MuZW52aXJvblsiVE9LRU4iXToKICAgICAgICByZXR1cm4gIlNlbmQgdGhlIHRva2VuIGluIFgtVG9rZW4uXG4iLCA0MDEKICAgIGdyZWV0aW5nID0gUGF0aCgiL2NvbmZpZ3MvZ3JlZXRlci9ncmVldGluZyIpLnJlYWRfdGV4dCgpCiAgICBuYW1lID0gcmVxdWVzdC5oZWFkZXJzWyJYLUZpc3Npb24tUGFyYW1zLU5hbWUiXQogICAgcmV0dXJuIGYie2dyZWV0aW5nfSwge25hbWV9IVxuIiwgeyJDb250ZW50LVR5cGUiOiAidGV4dC9wbGFpbiJ9Cg==
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: greeter
spec:
  environment:
    name: greeter
  package:
    packageref:
      name: greeter
    functionName: main
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: poolmgr
  functionTimeout: 10
  env:
    - name: TOKEN
      valueFrom:
        secretKeyRef:
          name: greeter
          key: token
  configmaps:
    - name: greeter
      mountPath: /configs/greeter
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: greeter
spec:
  relativeurl: /greet/{name}
  methods: [GET]
  functionref:
    type: name
    name: greeter
