- &fission
  name: go
  family: go
  convention: fission
  title: Go
  imageNames: [go-env]
  defaultImage: ghcr.io/fission/go-env
  minimumVersion: "1.21"
  extensions: [go]
  dependencyFile: go.mod
  isCompiled: true
  requestsPerInstance: 100
  toolchain:
    executables: [go]
    probe:
      - sh
      - -ec
      - |
        export GOTOOLCHAIN=local
        root=$("$0" env GOROOT)
        "$0" env GOVERSION | sed 's/^[^0-9]*\([0-9.]*\).*/\1/'
        echo "$root/bin/go"
        echo "$root"
      - "{toolchain}"
    remedy: "install it (Debian: apt install golang-go)"
    isNeededToRun: false
  installer:
    manifests: [install.sh, settings.sh]
    commands: [[sh, install.sh, "{toolchain}"]]
    remedy: check that `go build net/http` works
    isNeededInPods: false
  # The build has linked the worker into the function's executable.
  command: ["{shim}", shim, launch, hearth-go]
  builder: &builder
    script: build.sh
    prelude: prelude.sh
    wrappers: {go: sh "$HEARTH_SOURCE/go.sh"}
    env: &env
      HEARTH_CONVENTION: fission
      HEARTH_GO: "{toolchain}"
      HEARTH_SOURCE: "{worker}"
      HEARTH_LIBRARIES: "{libraries}"
    passedVariables: [GOPROXY, GONOPROXY, GOPRIVATE, GOSUMDB, GONOSUMDB, GOINSECURE]
    passedFiles:
      .config/go/env: [$GOENV, $XDG_CONFIG_HOME/go/env, ~/.config/go/env]

- <<: *fission
  name: go-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - id: go
      versions: ["1.10", "1.11", "1.12", "1.13", "1.14", "1.21", "1.22", "1.23", "1.24", "1.25", "1.26"]
  allowsAnyOrigin: true
  builder:
    <<: *builder
    env:
      <<: *env
      HEARTH_CONVENTION: kubeless
