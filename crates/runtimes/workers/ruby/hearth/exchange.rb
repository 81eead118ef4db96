# frozen_string_literal: true

require_relative "frame"

module Hearth
  # One request and its response, with the flow control of both bodies.
  class Exchange
    # Stops a body that is being read or written.
    class CallerGone < IOError
      def initialize(message = "the caller has gone") = super
    end

    RESPONSE_CREDIT = 256 * 1024
    # A head of this size still shares a frame with all the body that there is credit for.
    MAX_RESPONSE_HEAD = Frame::MAX_PAYLOAD - RESPONSE_CREDIT
    # The most of a request's body that may be in transit.
    BODY_WINDOW = 256 * 1024
    MAX_ELAPSED = (2**32) - 1
    CLIENT_CLOSED_REQUEST = 499

    # `body` is nil if it is streamed.
    attr_reader :head, :body

    def initialize(request, connection, server)
      @id = request.id
      @head = request.payload.byteslice(0, request.argument)
      @body = request.payload.byteslice(request.argument..) unless request.more?
      @connection = connection
      @server = server
      @chunks = []
      @is_receiving = request.more?
      @credit = RESPONSE_CREDIT
      @is_cancelled = @is_responding = @is_ended = false
    end

    def hear(frame)
      case frame.kind
      when Frame::CREDIT then @credit += frame.argument
      when Frame::CANCEL then @is_cancelled = true
      when Frame::DATA
        @chunks << frame.payload
        @is_receiving = frame.more?
      end
    end

    # False if hearth has taken the request back.
    def start?
      @started = microseconds
      @connection.take_ticket?.tap { |has_ticket| finish(Frame::SKIPPED) unless has_ticket }
    end

    # Yields a streamed body, piece by piece.
    def each_chunk
      promised = 0
      while @is_receiving || @chunks.any?
        promised = grant(promised) if @is_receiving
        wait while @chunks.empty?
        chunk = @chunks.shift
        promised -= chunk.bytesize
        yield chunk
      end
    end

    # Sends a whole response. `head` and `body` are binary.
    def respond(status, head, body)
      return finish(Frame::RESPONSE, **response(status, head, body)) if body.bytesize <= RESPONSE_CREDIT

      begin_response(status, head)
      write(body)
      end_response
    end

    def begin_response(status, head)
      @connection.transmit(Frame::RESPONSE, id: @id, more: true, **response(status, head, ""))
      @is_responding = true
    end

    # Waits for credit. Raises CallerGone once nobody reads.
    def write(chunk)
      raise IOError, "the response has ended" if @is_ended

      @server.receive while @connection.input?
      raise CallerGone if @is_cancelled

      offset = 0
      offset += write_some(chunk, offset) while offset < chunk.bytesize
    end

    def end_response = finish(Frame::DATA)

    def abandon
      @is_responding ? end_response : respond(CLIENT_CLOSED_REQUEST, "", "")
    end

    def fail_with(text)
      @is_ended ? $stderr.write(text, "\n") : finish(Frame::FAILED, payload: text)
    end

    private

    def response(status, head, body)
      if head.bytesize > MAX_RESPONSE_HEAD
        raise ArgumentError, "the response's headers take #{head.bytesize} bytes, over #{MAX_RESPONSE_HEAD}"
      end

      elapsed = [microseconds - @started + 1, MAX_ELAPSED].min
      { payload: head + body, status:, argument: head.bytesize, elapsed: }
    end

    def write_some(chunk, offset)
      wait while @credit.zero?
      piece = chunk.byteslice(offset, [@credit, Frame::MAX_PAYLOAD].min)
      @credit -= piece.bytesize
      @connection.transmit(Frame::DATA, id: @id, payload: piece, more: true)
      piece.bytesize
    end

    # Returns how many bytes hearth may now send.
    def grant(promised)
      return promised if promised > BODY_WINDOW / 2

      @connection.transmit(Frame::CREDIT, id: @id, argument: BODY_WINDOW - promised)
      BODY_WINDOW
    end

    def wait
      raise CallerGone if @is_cancelled

      @server.receive
    end

    def finish(kind, **fields)
      return if @is_ended

      @is_ended = true
      @connection.transmit(kind, id: @id, **fields)
    end

    def microseconds = Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)
  end
end
