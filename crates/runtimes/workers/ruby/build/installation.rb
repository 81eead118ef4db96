# frozen_string_literal: true

require "fileutils"
require "pathname"

require_relative "../hearth/gem_list"
require_relative "portable"

module Hearth
  # Has Bundler fill vendor/bundle, and records what the worker must put on the load path.
  class Installation
    LOCK = "Gemfile.lock"
    CONFIG = ".bundle/config"
    # Bundler's exit status for a gem that it has and cannot compile.
    INSTALL_ERROR = 5
    # The downloads, and the histories of gems from Git.
    LEFTOVERS = "vendor/bundle/ruby/*/{cache,bundler/gems/*/.git}"

    def initialize(cache, arguments)
      @cache = cache
      @arguments = arguments
    end

    def perform
      ENV["BUNDLE_GEMFILE"] = File.expand_path("Gemfile")
      locked = Portable.locked_gems(File.read(LOCK)) if File.file?(LOCK)
      make_portable
      with_cache { install }
      report_changes(locked) if locked
      record_gems
      FileUtils.rm_rf(Dir.glob(LEFTOVERS))
    end

    private

    def make_portable
      if rewrite?("Gemfile") { |text| Portable.gemfile(text) }
        puts "the Gemfile's `ruby` line is set aside: the function is built for Ruby #{RUBY_VERSION}"
      end
      rewrite?(LOCK) { |text| Portable.lock(text) } if File.file?(LOCK)
      FileUtils.mkdir_p(File.dirname(CONFIG))
      File.write(CONFIG, "---\n") unless File.size?(CONFIG)
      rewrite?(CONFIG) { |text| Portable.config(text) }
    end

    def rewrite?(file)
      before = File.read(file).scrub
      after = yield(before)
      File.write(file, after) if after != before
      after != before
    end

    # Bundler does not write to its cache atomically.
    def with_cache
      FileUtils.mkdir_p(@cache)
      File.open(File.join(@cache, "bundler.lock"), File::RDWR | File::CREAT) do |lock|
        unless lock.flock(File::LOCK_EX | File::LOCK_NB)
          puts "waiting for another build to finish with the cache of gems"
          lock.flock(File::LOCK_EX)
        end
        yield
      end
    end

    def install
      if File.directory?("vendor/cache")
        return if bundle_install?("--local")

        exit(1) if Process.last_status.exitstatus == INSTALL_ERROR
        puts "vendor/cache is not enough, so the Gemfile's sources are asked"
      end
      exit(1) unless bundle_install?
    end

    def bundle_install?(*options)
      outcome = system("bundle", "install", "--no-cache", *options, *@arguments)
      outcome.nil? ? abort("`bundle` is missing; install Bundler (Debian: apt install ruby-bundler)") : outcome
    end

    def report_changes(locked)
      added = Portable.locked_gems(File.read(LOCK)) - locked
      puts "#{LOCK} did not cover the Gemfile, so Bundler chose #{added.join(", ")}" if added.any?
    end

    def record_gems
      require "bundler"
      # Ruby's own gems are not copied, and where the function runs it has those of that Ruby.
      specs = Bundler.definition.specs.reject { |spec| spec.name == "bundler" || spec.default_gem? }
      FileUtils.mkdir_p(File.dirname(GemList::FILE))
      File.write(GemList::FILE, GemList.dump(specs.map { |spec| entry(spec) }))
    end

    def entry(spec)
      folder = relative(spec.full_gem_path)
      if folder.split("/").first == ".."
        abort("the gem #{spec.name} is in #{spec.full_gem_path}, outside the source; move it inside")
      end

      abi = spec.extensions.empty? ? "" : GemList::ABI
      GemList::Entry.new(spec.name, spec.version.to_s, abi, folder, spec.full_require_paths.map { relative(_1) })
    end

    def relative(path) = Pathname(path).expand_path.relative_path_from(Dir.pwd).to_s
  end
end
