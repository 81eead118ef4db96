#!/bin/sh
# Usage: install.sh PERL
# Installs Dancer2 in this folder, unless that Perl has it. Fission's image does.
set -eu

"$1" -MDancer2 -e 1 2>/dev/null ||
  "$1" -S cpanm --local-lib-contained . --notest --no-interactive --no-man-pages Dancer2@1.1.2
