# shellcheck shell=sh
# How everything is compiled. The seed of the cache is of use only to builds with the same settings.

# Without paths in them, compiled packages suit every build. Stack traces need no DWARF. builder/ repeats the tags.
export GOFLAGS="-trimpath -buildvcs=false -modcacherw -gcflags=all=-dwarf=false -tags=netgo,osusergo ${GOFLAGS:-}"
export GOTOOLCHAIN="${GOTOOLCHAIN:-local}" GO111MODULE=on GOOS=linux GOTMPDIR="${TMPDIR:-/tmp}"
GOARCH=$(GOTOOLCHAIN=local "$HEARTH_GO" env GOHOSTARCH)
export GOARCH
