#!/bin/sh
# Makes the dependency as `carton bundle` would leave it, so that the build needs no mirror.
set -eu
mkdir -p vendor/cache/authors/id/T/TE/TEST Greeting-1.0/lib
# shellcheck disable=SC2016
echo 'package Greeting; our $VERSION = "1.0"; sub text { "from a dependency" } 1;' >Greeting-1.0/lib/Greeting.pm
echo 'use ExtUtils::MakeMaker; WriteMakefile(NAME => "Greeting", VERSION => "1.0");' >Greeting-1.0/Makefile.PL
tar czf vendor/cache/authors/id/T/TE/TEST/Greeting-1.0.tar.gz Greeting-1.0
rm -r Greeting-1.0
