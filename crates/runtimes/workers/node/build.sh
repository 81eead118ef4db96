#!/bin/sh
# The default build: the source, with its node_modules. Arguments go to npm.
set -eu

if [ -f "$SRC_PKG/package.json" ]; then
  cd "$SRC_PKG"
  # The two variables by which Fission's builder image logs in to a private registry.
  if [ -n "${NPM_TOKEN:-}" ] && [ -n "${NPM_REGISTRY:-}" ]; then
    printf '//%s/:_authToken=%s\n' "$NPM_REGISTRY" "$NPM_TOKEN" >>"$HOME/.npmrc"
  fi
  npm install "$@"
else
  echo "there is no package.json, so nothing is installed"
fi
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
