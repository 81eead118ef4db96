# shellcheck shell=sh
# Gives every build what scripts for Fission's builder image expect.

[ -w "${GOPATH:-}" ] || export GOPATH="$HOME/go"
mkdir -p "$GOPATH/src"
if [ -z "${GOLANG_VERSION:-}" ]; then
  GOLANG_VERSION=$(GOTOOLCHAIN=local "$HEARTH_GO" env GOVERSION)
  export GOLANG_VERSION="${GOLANG_VERSION#go}"
fi
