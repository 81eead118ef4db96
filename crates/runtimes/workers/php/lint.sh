#!/bin/sh
# PHP's own check of each file, then PSR-12.
set -eu
subjects=../../../../tests/languages/subjects
replaced=$(grep -o -e '-ddisable_functions=[a-z_,]*' catalogue.yaml)

find . "$subjects/php" "$subjects/php-kubeless" -name '*.php' -print0 |
  xargs -0 -n 1 php -n "$replaced" -d display_errors=stderr -l >/dev/null
phpcs -q --standard=PSR12 --extensions=php main.php install.php src samples
# A function's file both declares it and requires others.
phpcs -q --standard=PSR12 --extensions=php --exclude=PSR1.Files.SideEffects new "$subjects/php" "$subjects/php-kubeless"
