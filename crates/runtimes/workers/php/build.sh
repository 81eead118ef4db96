#!/bin/sh
# The default build: the source, checked for syntax errors, with its vendor folder. Arguments go to composer.
set -eu

# A check that loads no extension starts far sooner, but has to agree with php.ini on what opens PHP code.
short_tags=$(php -r 'echo (int) ini_get("short_open_tag");')
check() {
  php -n -d "short_open_tag=$short_tags" -d display_errors=stderr -l -f "$1" >/dev/null
}

if [ ! -d "$SRC_PKG" ]; then
  (cd "$(dirname "$SRC_PKG")" && check "$(basename "$SRC_PKG")")
  cp -p "$SRC_PKG" "$DEPLOY_PKG"
  exit
fi

cd "$SRC_PKG"
find . -name vendor -prune -o -type f -name '*.php' -print | while IFS= read -r file; do
  check "${file#./}" || exit 1
done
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
