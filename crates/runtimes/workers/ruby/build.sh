#!/bin/sh
# The default build: the source, with the gems of its Gemfile in vendor/bundle. Arguments go to `bundle install`.
set -eu

ruby -Eutf-8 "$HEARTH_SOURCE/build/main.rb" "$@"
cp -RPp "$SRC_PKG" "$DEPLOY_PKG"
