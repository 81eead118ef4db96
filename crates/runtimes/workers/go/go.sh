#!/bin/sh
# `go` on a build's PATH. It is the real one, except that building a plugin makes a function's executable instead.
# shellcheck source-path=SCRIPTDIR disable=SC2030,SC2031
set -eu

export GOCACHE="$CACHE_DIR/compiled" GOMODCACHE="$CACHE_DIR/modules"

# Go takes a file that is still being copied for one that is missing, so other builds can go on meanwhile.
seed_cache() {
  [ -d "$HEARTH_LIBRARIES/seed" ] || return 0
  mkdir -p "$GOCACHE"
  cp -Rn "$HEARTH_LIBRARIES/seed/." "$GOCACHE" 2>/dev/null || true
}

# Prints the path of the program in builder/, which is compiled once for each cache.
compile_builder() (
  unset GOFLAGS
  export GOTOOLCHAIN=local GOWORK=off CGO_ENABLED=0
  . "$HEARTH_SOURCE/settings.sh"
  cd "$HEARTH_SOURCE/builder"
  program=$CACHE_DIR/builder-$({ "$HEARTH_GO" version && cat ./*.go; } | cksum | tr ' ' -)
  if [ ! -x "$program" ]; then
    partial=$(mktemp "$program.XXXXXX")
    "$HEARTH_GO" build -o "$partial" . >&2 || exit
    mv -f "$partial" "$program"
  fi
  echo "$program"
)

seed_cache
program=$HEARTH_GO
case "$* ${GOFLAGS:-}" in
  build\ *-buildmode[=\ ]plugin*) program=$(compile_builder) && shift || exit ;;
esac
. "$HEARTH_SOURCE/settings.sh"
exec "$program" "$@"
