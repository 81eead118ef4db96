#!/bin/sh
# The default build: the source, checked for syntax errors, with its vendor folder. Arguments go to composer.
set -eu

# A check that loads no extension starts far sooner, but has to agree with php.ini on what opens PHP code.
short_tags=$(php -r 'echo (int) ini_get("short_open_tag");')
check='php -n -d "short_open_tag=$0" -d display_errors=stderr -l "${1#./}" >/dev/null'

if [ ! -d "$SRC_PKG" ]; then
  (cd "$(dirname "$SRC_PKG")" && sh -c "$check" "$short_tags" "$(basename "$SRC_PKG")")
  cp -p "$SRC_PKG" "$DEPLOY_PKG"
  exit
fi

cd "$SRC_PKG"
if ! find . -name vendor -prune -o -type f -name '*.php' -print0 | xargs -0 -r -n 1 sh -c "$check" "$short_tags"; then
  exit 1
fi
# Kubeless writes the file even where a function has no dependencies.
if [ ! -s composer.json ]; then
  echo "there is no composer.json, so nothing is installed"
elif command -v composer >/dev/null; then
  composer install --no-interaction --no-progress "$@"
else
  echo "composer.json needs composer, which is not installed (Debian: apt install composer php-zip)" >&2
  exit 1
fi
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
