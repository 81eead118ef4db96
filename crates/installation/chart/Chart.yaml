apiVersion: v2
name: hearth
description: A serverless platform in one binary, for Fission functions and Knative Services
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
