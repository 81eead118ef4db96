#!/bin/sh
# The default build: the source, with its assemblies beside it. Arguments go to `dotnet publish`.
set -eu

source=$SRC_PKG
if [ -f "$SRC_PKG" ]; then
  # The file's own name is lost, so it gets the one that Fission's image gives it.
  source=$(mktemp -d)
  case $(head -c 2 "$SRC_PKG") in
    MZ) cp "$SRC_PKG" "$source/MyFunction.dll" ;;
    *) cp "$SRC_PKG" "$source/MyFunction.cs" ;;
  esac
fi
cp -RPp "$source" "$DEPLOY_PKG"
exec dotnet "$HEARTH_LIBRARIES/Hearth.Build.dll" "$source" "$DEPLOY_PKG" "$@"
