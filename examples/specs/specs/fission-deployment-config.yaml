# A Fission spec folder with two functions.
#
#   hearth check examples/specs
#   hearth apply examples/specs
#
# Every object that is applied from here carries this uid, by which `--prune` finds it again.
apiVersion: fission.io/v1
kind: DeploymentConfig
name: example
uid: 5b0e4a52-6f0c-4d59-9d0e-3c1f7f1b8a64
