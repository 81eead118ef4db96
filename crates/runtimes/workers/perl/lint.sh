#!/bin/sh
# Perl::Tidy, Perl::Critic, then Perl's own warnings.
set -eu
files=$(find . ../../../../tests/languages/subjects/perl -name '*.p[lm]')

for file in $files; do
  perltidy --noprofile --maximum-line-length=120 --utf8 --assert-tidy -se -st "$file" >/dev/null
done
# Perl::Critic takes signatures for prototypes and a function's file for a module.
# Setting the process's variables and holding its descriptors is a worker's job.
# shellcheck disable=SC2086
perlcritic --quiet --noprofile --stern --exclude ProhibitSubroutinePrototypes --exclude ProhibitConstantPragma \
  --exclude RequireLocalizedPunctuationVars --exclude RequireBriefOpen --exclude RequireExplicitPackage \
  --exclude RequireEndWithOne --exclude RequireFilenameMatchesPackage $files
perl -Ilib -e 'BEGIN { $SIG{__WARN__} = sub { die @_ } } require Hearth::Worker; require Hearth::Rehearsal'
