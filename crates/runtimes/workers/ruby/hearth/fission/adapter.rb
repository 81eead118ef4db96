# frozen_string_literal: true

# Fission's server has loaded these, so functions use them without asking.
require "forwardable"
require "json"
require "time"
autoload :Benchmark, "benchmark"

require_relative "../rack_env"
require_relative "../rack_reply"
require_relative "context"

module Hearth
  # Loads and calls a function that was written for Fission.
  class FissionAdapter
    DEFAULT_ENTRYPOINT = "handler"
    TEST_FOLDERS = %w[test/ spec/].freeze
    # The function may define a `method` of its own.
    FIND_METHOD = Kernel.instance_method(:method)

    attr_reader :handler

    # Leaves no trace of the sample.
    def self.rehearse(sample, bundle)
      yield new(sample, "hearth_sample", bundle)
      Object.remove_method(:hearth_sample)
    end

    def initialize(code, entrypoint, bundle)
      name = entrypoint.empty? ? DEFAULT_ENTRYPOINT : entrypoint
      File.directory?(code) ? load_folder(bundle.root, bundle.sources, name) : Kernel.load(code)
      @handler = top_level_method(name) or raise LoadFailure, absence_of(name, code)
      required = @handler.parameters.map(&:first).select { |kind| %i[req keyreq].include?(kind) }
      @takes_context = required == [:req]
      return if @takes_context || required.empty?

      raise LoadFailure, "#{@handler.name} must take no argument, or one: the context"
    end

    def answer(exchange)
      RackEnv.open(exchange) do |env|
        result = @takes_context ? @handler.call(Fission::Context.new(env)) : @handler.call
        RackReply.new(exchange, env).deliver(*response_for(result))
      end
    end

    private

    def load_folder(code, sources, name)
      # Tests need gems that a function lacks, and may run themselves as it exits.
      tests, others = sources.partition { |file| file.start_with?(*TEST_FOLDERS) }
      require_all(code, others)
      require_all(code, tests) unless top_level_method(name)
      return if sources.any?

      # A build of one nameless file gives this.
      lone, *rest = Dir.children(code).map { |child| File.join(code, child) }
      raise LoadFailure, "the code has no .rb file outside vendor/" unless lone && rest.empty? && File.file?(lone)

      Kernel.load(lone)
    end

    # `require`, so that a file which another has required does not run twice.
    def require_all(code, files) = files.each { |file| require File.join(code, file) }

    def top_level_method(name)
      main = TOPLEVEL_BINDING.receiver
      found = FIND_METHOD.bind_call(main, name) if main.respond_to?(name, true)
      found if found&.source_location && found.owner != Kernel
    end

    def absence_of(name, code)
      names = Object.private_instance_methods(false) + Object.public_instance_methods(false)
      own = names.select { |other| Object.instance_method(other).source_location&.first&.start_with?(code) }
      advice = own.empty? ? "write `def #{name}(context)` outside any class" : "it has #{own.sort.first(20).join(", ")}"
      "the code defines no top-level method #{name.inspect}; #{advice}"
    end

    def response_for(result)
      return result.finish if result.is_a?(Rack::Response)
      return [200, nil, [result]] unless result.is_a?(Array)
      return result if result.size == 3

      raise TypeError, "an Array result must be [status, headers, body], and this one has #{result.size} elements"
    end
  end
end
