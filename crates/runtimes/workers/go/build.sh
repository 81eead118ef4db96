#!/bin/sh
# The default build. Arguments go to `go build`.
set -eu

if [ -d "$SRC_PKG" ]; then
  cd "$SRC_PKG"
else
  folder=$(mktemp -d)
  cp "$SRC_PKG" "$folder/function.go"
  cd "$folder"
fi

output=$DEPLOY_PKG
if [ "$HEARTH_CONVENTION" = kubeless ]; then
  # Handlers may read the files that came with their source.
  cp -RPp . "$DEPLOY_PKG"
  rm -rf "$DEPLOY_PKG/vendor"
  output=$DEPLOY_PKG/hearth-go
fi
exec sh "$HEARTH_SOURCE/go.sh" build -buildmode=plugin -o "$output" "$@"
