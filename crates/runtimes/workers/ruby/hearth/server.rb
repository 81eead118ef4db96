# frozen_string_literal: true

require_relative "exchange"
require_relative "failure"
require_relative "output"

module Hearth
  # Serves requests in order, and holds those that arrive while another is being served.
  class Server
    MAX_WAITING = 4096

    def initialize(connection, adapter, code)
      @connection = connection
      @adapter = adapter
      @code = code
      @exchanges = {}
    end

    def run
      serve_next while true
    end

    def serve_next
      receive while @exchanges.empty?
      id, exchange = @exchanges.first
      Output.during(exchange.head) { answer(exchange) }
      @exchanges.delete(id)
    end

    # Waits for a frame, and gives it to its exchange.
    def receive
      frame = @connection.receive
      return @exchanges[frame.id]&.hear(frame) if frame.kind != Frame::REQUEST
      raise ProtocolError, "more than #{MAX_WAITING} requests are waiting" if @exchanges.size > MAX_WAITING

      @exchanges[frame.id] = Exchange.new(frame, @connection, self)
    end

    private

    def answer(exchange)
      @adapter.answer(exchange) if exchange.start?
    rescue SystemExit, ProtocolError
      raise
    rescue Exchange::CallerGone
      exchange.abandon
    rescue Exception => e
      exchange.fail_with(Failure.describe(e, @code, @adapter.handler))
    end
  end
end
