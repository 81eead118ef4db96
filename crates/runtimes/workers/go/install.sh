#!/bin/sh
# Compiles the part of the standard library that every build needs, to seed each namespace's cache.
# shellcheck source-path=SCRIPTDIR
set -eu

HEARTH_GO=$1
unset GOFLAGS GOTOOLCHAIN GOCACHEPROG
. ./settings.sh

GOCACHE="$PWD/seed" GOWORK=off CGO_ENABLED=0 "$HEARTH_GO" build net/http encoding/json go/parser os/exec
chmod -R a+rX seed
