# frozen_string_literal: true

# Kubeless's server has loaded these, so functions use them without asking.
require "json"
require "timeout"

require_relative "../rack_env"
require_relative "../rack_reply"
require_relative "event"
require_relative "handler"
require_relative "metrics"
require_relative "result"

module Hearth
  # Loads and calls a function that was written for Kubeless.
  class KubelessAdapter
    # The event holds all of a body, so there has to be a limit.
    MAX_BODY = 100 * 1024 * 1024

    attr_reader :handler

    def self.rehearse(sample, bundle)
      yield new(sample, "sample.handle", bundle)
    end

    def initialize(code, entrypoint, bundle)
      @handler = Kubeless::Handler.find([code, bundle.root], entrypoint)
      @context = Kubeless::Event.context(@handler.name.to_s, ENV)
      @metrics = Kubeless::Metrics.new
    end

    def answer(exchange)
      RackEnv.open(exchange, max_body: MAX_BODY) { |env| RackReply.new(exchange, env).deliver(*route(env)) }
    rescue RackEnv::TooLarge
      exchange.respond(413, "content-type\ntext/plain", "The body is over #{MAX_BODY} bytes")
    end

    private

    def route(env)
      case env.values_at("REQUEST_METHOD", "PATH_INFO")
      in ["GET" | "HEAD", "/healthz"] then Kubeless::Result.response("OK")
      in ["GET" | "HEAD", "/metrics"] then [200, { "content-type" => Kubeless::Metrics::TYPE }, @metrics.to_s]
      in [method, _] then @metrics.measure(method) { invoke(env) }
      end
    end

    def invoke(env)
      event = Kubeless::Event.of(Sinatra::Request.new(env))
      Kubeless::Result.response(Kernel.catch(:halt) { @handler.call(event, @context.dup) })
    rescue Sinatra::BadRequest, Sinatra::NotFound => e
      Kubeless::Result.response([e.http_status, Rack::Utils.escape_html(e.message)])
    end
  end
end
