# frozen_string_literal: true

require_relative "../rack_reply"

module Hearth
  module Kubeless
    # Sinatra's rules for what a route returns. Its own dispatch would tie the function to one version of Rack.
    module Result
      DEFAULT_HEADERS = { "content-type" => "text/html;charset=utf-8" }.freeze

      class << self
        def response(result)
          status, headers, body = parts(result)
          if body.is_a?(Hash)
            raise TypeError, "a Hash is not a response's body; return a String, such as JSON.generate(hash)"
          end

          [status, needs_type?(status, headers) ? DEFAULT_HEADERS.merge(headers) : headers, body]
        end

        private

        def needs_type?(status, headers)
          !RackReply::BODILESS_STATUSES.include?(status) && headers.none? { |name, _| name.match?(/\Acontent-type\z/i) }
        end

        def parts(result)
          case result
          in Rack::Response then result.finish
          in Integer then [result, {}, nil]
          in [Integer => status] then [status, {}, nil]
          in [Integer => status, body] then [status, {}, body]
          in [Integer => status, Hash | nil => headers, body] then [status, headers.to_h, body]
          in [Integer, *] then raise TypeError, "an Array that starts with a status must be [status, headers, body]"
          else [200, {}, (result if result.is_a?(String) || result.respond_to?(:each))]
          end
        end
      end
    end
  end
end
