# frozen_string_literal: true

require_relative "rack_stream"

module Hearth
  # Sends a response of Rack 2 or 3.
  class RackReply
    FINAL_STATUSES = (200..999)
    BODILESS_STATUSES = [204, 304].freeze

    def initialize(exchange, env)
      @exchange = exchange
      @is_head = env["REQUEST_METHOD"] == "HEAD"
    end

    def deliver(status, headers, body)
      status = final(status)
      fields = flatten(headers)
      body = [body] if body.nil? || body.is_a?(String)
      if BODILESS_STATUSES.include?(status)
        @exchange.respond(status, encode(fields), "")
      elsif body.is_a?(Array)
        deliver_whole(status, fields, body.map { |chunk| chunk.to_s.b }.join)
      else
        deliver_stream(status, encode(fields), body)
      end
    ensure
      body.close if body.respond_to?(:close)
    end

    private

    def deliver_whole(status, fields, body)
      # In a reply to HEAD, a stated length is that of a body which was left out.
      unless @is_head && body.empty?
        fields.reject! { |name, _| name.casecmp?("content-length") }
        fields << ["content-length", body.bytesize.to_s]
      end
      @exchange.respond(status, encode(fields), @is_head ? "" : body)
    end

    def deliver_stream(status, head, body)
      unless body.respond_to?(:each) || body.respond_to?(:call)
        raise TypeError, "a response's body must respond to each or call, and #{body.class} does not"
      end
      return @exchange.respond(status, head, "") if @is_head

      stream = RackStream.new(@exchange, status, head)
      body.respond_to?(:each) ? body.each { |chunk| stream.write(chunk) } : body.call(stream)
      stream.close
    end

    def final(status)
      code = Integer(status, exception: false)
      FINAL_STATUSES.cover?(code) ? code : raise(ArgumentError, "#{status.inspect} is not a final HTTP status")
    end

    # Several values are lines in Rack 2, and an array in Rack 3.
    def flatten(headers)
      fields = []
      headers&.each do |name, values|
        next if name.to_s.start_with?("rack.")

        Array(values.is_a?(Array) ? values : values&.to_s).each do |value|
          lines = value.to_s.b.split("\n")
          (lines.empty? ? [""] : lines).each { |line| fields << [name.to_s.b, line] }
        end
      end
      fields
    end

    def encode(fields)
      bad, = fields.find { |name, value| name.match?(/[\r\n]/) || value.include?("\r") }
      raise ArgumentError, "the response's header #{bad.inspect} has a line break" if bad

      fields.join("\n").b
    end
  end
end
