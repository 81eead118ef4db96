#!/bin/sh
# RuboCop, then Ruby's own warnings.
set -eu
subjects=../../../../tests/languages/subjects

rubocop --config .rubocop.yml --cache false --format quiet . "$subjects/ruby" "$subjects/ruby-kubeless"
find . -name '*.rb' -exec ruby -w -e '
  def Warning.warn(message, **) = abort(message)
  ARGV.each { |file| RubyVM::InstructionSequence.compile_file(file) }' {} +
