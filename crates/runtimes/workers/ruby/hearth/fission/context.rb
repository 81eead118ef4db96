# frozen_string_literal: true

# The classes that Fission's functions know, under Fission's names.
module Fission
  # A Rack request that knows its route's parameters.
  class Request < Rack::Request
    def headers
      variables("HTTP_").transform_keys { |name| name.split("_").map(&:capitalize).join("-") }
    end

    def path_parameters
      variables("HTTP_X_FISSION_PARAMS_").to_h { |name, value| [name.downcase, value.dup.force_encoding("UTF-8")] }
    end

    def params
      # Rack 3 does not rewind the body of a form.
      env["fission.request.parameters"] ||= super.merge(path_parameters).tap { body.rewind }
    end

    private

    def variables(prefix)
      env.filter_map { |key, value| [key.delete_prefix(prefix), value] if key.start_with?(prefix) }.sort.to_h
    end
  end

  # A handler's argument.
  class Context
    attr_reader :env

    def initialize(env)
      @env = env
    end

    def request = @request ||= Request.new(env)

    def logger = env["rack.logger"]
  end
end
