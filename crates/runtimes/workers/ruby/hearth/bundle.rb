# frozen_string_literal: true

require_relative "failure"
require_relative "gem_list"

module Hearth
  # Puts a function's gems on the load path. Bundler takes no part.
  class Bundle
    SHIMS = File.expand_path("../shims", __dir__)
    PARTS_OF_SINATRA = %w[rack rack-protection rack-session mustermann].freeze

    def self.of(code)
      root = File.realpath(code)
      return new(root, []) unless File.directory?(root)

      only, *others = Dir.children(root).map { |name| File.join(root, name) }
      root = only if only && others.empty? && File.directory?(only) && File.basename(only) != "vendor"
      new(root, GemList.read(root))
    end

    # The project's folder: the code's, or the one that an archive has around everything.
    attr_reader :root

    def initialize(root, gems, unused = [])
      @root = root
      @gems = gems
      @unused = unused
    end

    # Each Sinatra works with one major version of Rack, so the two come from the same place.
    def fit_for_sinatra
      return self if @gems.any? { |entry| entry.name == "sinatra" }

      unused, gems = @gems.partition { |entry| PARTS_OF_SINATRA.include?(entry.name) }
      Bundle.new(@root, gems, unused)
    end

    # Whether it has another version of a file that this process has required.
    def replaces_loaded_code?
      paths = load_paths(inactive_gems)
      return false if paths.empty?

      features = loaded_features.group_by { |feature| feature[%r{\A[^/]+}] }
      paths.select { |path| File.directory?(path) }.any? do |path|
        shared = features.values_at(*Dir.children(path)).flatten.compact
        shared.any? { |feature| File.exist?(File.join(path, feature)) }
      end
    end

    def activate
      @unused.each do |entry|
        warn "hearth: the bundle's #{entry.name} #{entry.version} is not used; for that, add sinatra to the Gemfile"
      end
      $LOAD_PATH.push(File.join(@root, "lib"), @root) if File.directory?(@root)
      return if @gems.empty?

      check_extensions
      $LOAD_PATH.unshift(SHIMS, *load_paths(inactive_gems))
      ENV["BUNDLE_GEMFILE"] ||= File.join(@root, "Gemfile")
      satisfy_gem_calls
    end

    # The function's own files, relative to `root`.
    def sources
      foreign = ["vendor/", *@gems.map { |entry| "#{entry.folder}/" }]
      Dir.glob("**/*.rb", base: @root).reject { |file| file.start_with?(*foreign) }
    end

    private

    def inactive_gems = @gems.reject { |entry| Gem.loaded_specs[entry.name]&.version.to_s == entry.version }

    def load_paths(gems) = gems.flat_map(&:load_paths).map { |path| File.expand_path(path, @root) }

    # As `require` names them, with their extensions.
    def loaded_features
      roots = Regexp.union($LOAD_PATH.map { |root| "#{root}/" }.sort_by { |root| -root.size })
      relative = /\A#{roots}(.+)/
      $LOADED_FEATURES.filter_map { |path| path[relative, 1] }
    end

    def check_extensions
      foreign = @gems.find { |entry| !["", GemList::ABI].include?(entry.abi) }
      return unless foreign

      raise LoadFailure, "the gem #{foreign.name} was compiled for #{foreign.abi}, and this is #{GemList::ABI}; " \
                         "give the Environment a builder image that matches its runtime image"
    end

    # Libraries call `gem "pg"` before they require it, and RubyGems does not know the bundle.
    def satisfy_gem_calls
      names = @gems.map(&:name)
      Object.include(Module.new do
        private define_method(:gem) { |name, *versions| !names.include?(name) && super(name, *versions) }
      end)
    end
  end
end
