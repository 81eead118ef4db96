# frozen_string_literal: true

require_relative "bundle"
require_relative "connection"
require_relative "failure"
require_relative "lifetime"
require_relative "output"
require_relative "server"

module Hearth
  # Takes the process from READY through LOAD to serving.
  #
  # It requires no gem before it has to, since the function's bundle may have another version of any.
  class Worker
    MAIN = File.expand_path("../main.rb", __dir__)
    CONVENTIONS = {
      "fission" => { library: "rack", adapter: :FissionAdapter },
      "kubeless" => { library: "sinatra/base", adapter: :KubelessAdapter }
    }.freeze

    def initialize(libraries, convention)
      @libraries = libraries
      @convention = convention
      @lifetime = Lifetime.new
      @connection = Connection.new(@lifetime.frames, @lifetime.frames, @lifetime.tickets)
      Output.install(convention)
    end

    def start(warm:)
      require "json"
      rehearse if warm
      @connection.transmit(Frame::READY)
      convention, code, entrypoint, env = receive_order
      serve(code) do
        raise LoadFailure, "this worker runs #{@convention} functions, not #{convention}" if convention != @convention

        ENV.update(env) if env
        bundle = bundle_of(code)
        restart(code, entrypoint) if bundle.replaces_loaded_code?
        load_function(bundle, code, entrypoint)
      end
    end

    # Goes on with a LOAD that the process received before `restart`.
    def resume(code, entrypoint)
      serve(code) { load_function(bundle_of(code), code, entrypoint) }
    end

    private

    def rehearse
      require_relative "rehearsal"
      Rehearsal.perform(adapter_class, File.expand_path("../samples/#{@convention}", __dir__))
    end

    def receive_order
      frame = @connection.receive
      raise ProtocolError, "expected LOAD, not a frame of kind #{frame.kind}" if frame.kind != Frame::LOAD

      JSON.parse(frame.payload).values_at("convention", "code", "entrypoint", "env")
    end

    def bundle_of(code)
      bundle = Bundle.of(code)
      @convention == "kubeless" ? bundle.fit_for_sinatra : bundle
    end

    # Ruby cannot unload a library, so a fresh interpreter takes this one's place.
    def restart(code, entrypoint)
      @lifetime.replace_with(MAIN, @libraries, @convention, "--resume", code, entrypoint)
    end

    def load_function(bundle, code, entrypoint)
      bundle.activate
      adapter_class.new(File.realpath(code), entrypoint, bundle)
    end

    def serve(code)
      adapter = yield
    rescue Exception => e
      @lifetime.pass_on_if_ending(e)
      @connection.transmit(Frame::FAILED, payload: Failure.describe(e, code))
    else
      @connection.transmit(Frame::LOADED, argument: 1)
      Server.new(@connection, adapter, code).run
    end

    def adapter_class
      @adapter_class ||= begin
        library, adapter = CONVENTIONS.fetch(@convention).values_at(:library, :adapter)
        require_library(library)
        require_relative "#{@convention}/adapter"
        Hearth.const_get(adapter)
      end
    end

    # The installed gem, or else hearth's copy.
    def require_library(feature)
      require feature
    rescue LoadError => e
      raise unless e.path == feature || e.is_a?(Gem::LoadError)

      $LOAD_PATH.push(File.join(@libraries, "lib"))
      require feature
    end
  end
end
