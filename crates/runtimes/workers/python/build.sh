#!/bin/sh
# The default build: the source, with its requirements installed beside it. Arguments go to pip.
set -eu

if [ -d "$SRC_PKG" ]; then
  cd "$SRC_PKG"
  if [ -f requirements.txt ]; then
    pip3 install --requirement requirements.txt --target . --no-compile --no-warn-conflicts "$@"
  else
    echo "there is no requirements.txt, so nothing is installed"
  fi
  # Code is read-only where it runs, so what is not compiled now is compiled at every start.
  # A file that does not compile may never be imported.
  python3 -m compileall -qq . || true
fi
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
