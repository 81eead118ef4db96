#!/bin/sh
# The default build: the source, with the modules of its cpanfile in local/. Arguments go to cpanm.
set -eu

if [ -f "$SRC_PKG/cpanfile" ]; then
  cd "$SRC_PKG"
  if ! command -v cpanm >/dev/null; then
    echo "cpanm is missing; install it (Debian: apt install cpanminus make)" >&2
    exit 1
  fi
  if [ -f cpanfile.snapshot ]; then
    perl "$HEARTH_SOURCE/snapshot-index.pl" cpanfile.snapshot >"${TMPDIR:-/tmp}/index.txt"
    set -- --mirror-index "${TMPDIR:-/tmp}/index.txt" "$@"
  fi
  if [ -d vendor/cache/authors ]; then
    set -- --from "file://$PWD/vendor/cache" "$@"
  fi
  if ! cpanm --installdeps --local-lib-contained local --notest --no-interactive --no-man-pages "$@" .; then
    # The compiler's messages are only there.
    tail -n 25 "$HOME/.cpanm/build.log" >&2
    exit 1
  fi
else
  echo "there is no cpanfile, so nothing is installed"
fi
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
