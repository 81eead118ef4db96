# frozen_string_literal: true

module Hearth
  module Kubeless
    # A handler's two arguments. Both are hashes with symbols as keys.
    module Event
      DEFAULT_TIMEOUT = "180"
      HEADERS = %i[event-id event-type event-time event-namespace].to_h do |name|
        [name, "HTTP_#{name.to_s.upcase.tr("-", "_")}"]
      end.freeze

      class << self
        def of(request)
          headers = HEADERS.transform_values { |key| request.env[key]&.then { |value| text(value.dup) } }
          { data: data(request), **headers, extensions: { request: } }
        end

        def context(function_name, variables)
          {
            "function-name": function_name,
            timeout: variables.fetch("FUNC_TIMEOUT", DEFAULT_TIMEOUT),
            runtime: variables["FUNC_RUNTIME"],
            "memory-limit": variables["FUNC_MEMORY_LIMIT"]
          }
        end

        private

        def data(request)
          body = text(request.body.read)
          request.body.rewind
          request.content_type == "application/json" && !body.empty? ? JSON.parse(body) : body
        end

        # Binary bytes cannot be joined with text that is not ASCII.
        def text(bytes)
          bytes.force_encoding(Encoding::UTF_8).valid_encoding? ? bytes : bytes.force_encoding(Encoding::BINARY)
        end
      end
    end
  end
end
