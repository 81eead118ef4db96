# frozen_string_literal: true

module Hearth
  # Writes a response's body as it is made. The head waits for it, so that an early exception still gives 500.
  # It is also what a streaming body of Rack 3 is called with.
  class RackStream
    def initialize(exchange, status, head)
      @exchange = exchange
      @unsent = [status, head]
      @is_closed = false
    end

    def write(chunk)
      bytes = chunk.to_s
      flush
      @exchange.write(bytes)
      bytes.bytesize
    end

    def <<(chunk) = tap { write(chunk) }

    def flush
      @exchange.begin_response(*@unsent) if @unsent
      @unsent = nil
      self
    end

    def close
      flush
      @exchange.end_response
      @is_closed = true
      nil
    end
    alias close_write close

    def closed? = @is_closed

    # The request's body has gone to `rack.input`.
    def read(length = nil, _buffer = nil) = length ? nil : "".b

    def close_read = nil
  end
end
