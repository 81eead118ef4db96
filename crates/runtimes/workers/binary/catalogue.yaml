# The worker is the shim's, in crates/shim/src/commands.
- name: binary
  family: binary
  convention: fission
  title: Executable
  imageNames: [binary-env]
  defaultImage: ghcr.io/fission/binary-env
  extensions: [sh]
  dependencyFile: build.sh
  requestsPerInstance: 32
  command: ["{shim}", shim, commands]
  builder:
    script: build.sh
