#!/bin/sh
# The default build: the source, once its own build.sh has run. Arguments go to that.
set -eu

if [ -f "$SRC_PKG/build.sh" ]; then
  cd "$SRC_PKG"
  # This build's `sh` is more like Alpine's than /bin/sh may be.
  case $(head -n 1 build.sh) in
    '#!/bin/sh' | '#!/bin/ash') sh ./build.sh "$@" ;;
    *) ./build.sh "$@" ;;
  esac
else
  echo "there is no build.sh, so nothing is built"
fi
# A script that was written as a `buildcmd` has made the result itself.
[ -e "$DEPLOY_PKG" ] || cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
