#!/bin/sh
# Makes the dependency as a gem in vendor/cache, so that the build needs no source.
set -eu
mkdir -p vendor/cache greeting/lib
cd greeting
echo 'module Greeting; TEXT = "from a dependency"; end' >lib/greeting.rb
cat >greeting.gemspec <<'END'
Gem::Specification.new("greeting", "1.0") do |spec|
  spec.summary = spec.author = "test"
  spec.files = ["lib/greeting.rb"]
end
END
gem build --silent greeting.gemspec --output ../vendor/cache/greeting-1.0.gem
cd ..
rm -r greeting
