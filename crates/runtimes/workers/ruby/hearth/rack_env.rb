# frozen_string_literal: true

require "logger"
require "stringio"
require "tempfile"

module Hearth
  # Makes a request's Rack environment, for Rack 2 and 3.
  module RackEnv
    class TooLarge < StandardError; end

    # A longer body goes to a file.
    MAX_IN_MEMORY = 1024 * 1024
    UNPREFIXED = %w[CONTENT_TYPE CONTENT_LENGTH].freeze
    COMMON = {
      "SERVER_NAME" => "localhost",
      "SERVER_PORT" => "80",
      "SERVER_PROTOCOL" => "HTTP/1.1",
      "REMOTE_ADDR" => "127.0.0.1",
      "rack.version" => [1, 3].freeze,
      "rack.url_scheme" => "http",
      "rack.errors" => $stderr,
      "rack.logger" => Logger.new($stderr, level: Logger::DEBUG),
      "rack.multithread" => false,
      "rack.multiprocess" => true,
      "rack.run_once" => false
    }.freeze

    class << self
      # Yields it, and afterwards removes the request's temporary files.
      def open(exchange, max_body: Float::INFINITY)
        env = parse(exchange.head)
        env["rack.tempfiles"] = files = []
        env["rack.input"] = exchange.body ? StringIO.new(exchange.body) : spool(exchange, env, max_body)
        yield env
      ensure
        files&.each { |file| file.close! if file.respond_to?(:close!) }
      end

      private

      def parse(head)
        # Rack wants text that is not ASCII to be binary.
        method, target, *headers = head.split("\n", -1).each { _1.force_encoding("UTF-8") if _1.ascii_only? }
        path, _, query = target.partition("?")
        COMMON.merge(
          variables(headers),
          "REQUEST_METHOD" => method, "REQUEST_URI" => target, "REQUEST_PATH" => path.dup,
          "SCRIPT_NAME" => +"", "PATH_INFO" => path, "QUERY_STRING" => query
        )
      end

      # X_User must not change an X-User that a proxy vouches for.
      def variables(headers)
        doubtful, plain = headers.each_slice(2).partition { |name, _| name.include?("_") }
        join(doubtful).merge!(join(plain))
      end

      def join(headers)
        headers.each_with_object({}) do |(name, value), joined|
          key = name.upcase.tr("-", "_")
          key = "HTTP_#{key}" unless UNPREFIXED.include?(key) && !name.include?("_")
          separator = key == "HTTP_COOKIE" ? "; " : ","
          joined[key] = joined.key?(key) ? joined[key] + separator + value : value
        end
      end

      # Rack 2 needs an input that can be rewound.
      def spool(exchange, env, max_body)
        input = StringIO.new("".b)
        exchange.each_chunk do |chunk|
          raise TooLarge if input.pos + chunk.bytesize > max_body

          input = move_to_file(input, env) if input.is_a?(StringIO) && input.pos > MAX_IN_MEMORY
          input.write(chunk)
        end
        env.delete("HTTP_TRANSFER_ENCODING")
        env["CONTENT_LENGTH"] = input.pos.to_s
        input.tap(&:rewind)
      end

      def move_to_file(memory, env)
        file = Tempfile.new("body", binmode: true)
        env["rack.tempfiles"] << file
        file.tap { file.write(memory.string) }
      end
    end
  end
end
