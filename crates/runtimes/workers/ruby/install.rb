# frozen_string_literal: true

# Usage: install.rb FEATURE GEM:VERSION...
#
# Copies the library that has FEATURE, and what it needs, into lib/. They are pure Ruby, so the copy serves any
# image that lacks them. It is of the installed gems, or else of the given ones.

require "fileutils"
require "rbconfig"

# A file of each library that there may be.
FEATURES = %w[rack rack/protection rack/session sinatra/base mustermann tilt ruby2_keywords].freeze
DOWNLOADS = File.expand_path("downloads")

def download(gems)
  gem_command = [RbConfig.ruby, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "--"]
  options = ["--install-dir", DOWNLOADS, "--ignore-dependencies", "--no-document"]
  system(*gem_command, "install", *gems, *options) or abort("could not install #{gems.join(", ")}")
  $LOAD_PATH.unshift(*Dir.glob("gems/*/lib", base: DOWNLOADS).map { |path| File.join(DOWNLOADS, path) })
end

# Debian keeps some libraries in a folder that they share.
def copy(feature)
  _, file = $LOAD_PATH.resolve_feature_path(feature)
  return unless file

  top = File.join(file.delete_suffix("#{feature}.rb"), feature.split("/").first)
  FileUtils.cp_r([top, "#{top}.rb"].select { |path| File.exist?(path) }, "lib")
end

feature, *gems = ARGV
begin
  require feature
rescue LoadError
  download(gems)
  require feature
end
FileUtils.mkdir_p("lib")
(feature == "rack" ? [feature] : FEATURES).each { |library| copy(library) }
FileUtils.rm_rf(DOWNLOADS)
