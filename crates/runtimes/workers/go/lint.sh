#!/bin/sh
# Checks the format of all Go code here and of the tests' subjects, and vets what has no missing dependency.
set -eu

tests=../../../../tests/languages
unformatted=$(gofmt -l . "$tests"/subjects/go*/project "$tests"/go)
if [ -n "$unformatted" ]; then
  printf 'run gofmt -w on:\n%s\n' "$unformatted" >&2
  exit 1
fi
export CGO_ENABLED=0
go vet ./builder/... ./kubeless/... ./worker/...
GOWORK=off go -C new/go vet .
