#!/bin/sh
# The default build for Kubeless: the source, with its production dependencies and a TypeScript handler's bundle.
set -eu

cd "$SRC_PKG"
node "$HEARTH_SOURCE/kubeless/build/main.js" "$HEARTH_LIBRARIES/kubeless"
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
