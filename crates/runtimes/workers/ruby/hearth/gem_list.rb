# frozen_string_literal: true

require "rbconfig"

module Hearth
  # The gems that come with a function's code, as its build recorded them or as they lie there.
  module GemList
    FILE = "vendor/bundle/load_paths.tsv"
    # Where Bundler installs in Fission's builds, and in Kubeless's.
    GEM_HOMES = "{vendor/bundle/ruby,ruby}/[0-9]*"
    # What compiled extensions have to match.
    ABI = "Ruby #{RbConfig::CONFIG["ruby_version"]} on #{RUBY_PLATFORM.include?("musl") ? "musl" : "glibc"}".freeze

    # `abi` is empty for a gem of pure Ruby. Paths are relative to the code.
    Entry = Struct.new(:name, :version, :abi, :folder, :load_paths)

    class << self
      def dump(entries) = entries.map { |entry| "#{entry.to_a.join("\t")}\n" }.join

      def read(code)
        file = File.join(code, FILE)
        File.file?(file) ? parse(File.read(file)) : discover(code)
      end

      private

      def parse(text)
        text.lines(chomp: true).map do |line|
          name, version, abi, folder, *load_paths = line.split("\t")
          Entry.new(name, version, abi, folder, load_paths)
        end
      end

      # For a bundle that was made by hand, or by a build script of the user's.
      def discover(code)
        Dir.glob("#{GEM_HOMES}/{gems,bundler/gems}/*/", base: code).map do |folder|
          home, full_name = folder.match(%r{\A(.+?)/(?:bundler/)?gems/([^/]+)/\z}).captures
          name, _, version = full_name.partition(/-(?=\d|\h+\z)/)
          extensions = Dir.glob("#{home}/{,bundler/gems/}extensions/*/*/#{full_name}", base: code)
          libraries = require_paths(File.join(code, home, "specifications", "#{full_name}.gemspec"))
          Entry.new(name, version, "", folder.chop, extensions + libraries.map { |path| folder + path })
        end
      end

      # RubyGems starts an installed specification with "# stub: NAME VERSION PLATFORM PATHS".
      def require_paths(specification)
        stub = File.foreach(specification).first(2).last if File.file?(specification)
        stub&.[](/\A# stub: \S+ \S+ \S+ (.+)/, 1)&.split("\0") || ["lib"]
      end
    end
  end
end
