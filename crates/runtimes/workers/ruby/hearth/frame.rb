# frozen_string_literal: true

module Hearth
  class ProtocolError < StandardError; end

  # A frame that hearth has sent.
  class Frame
    READY = 1
    LOAD = 2
    LOADED = 3
    FAILED = 4
    REQUEST = 5
    RESPONSE = 6
    DATA = 7
    CREDIT = 8
    CANCEL = 9
    SKIPPED = 10

    HEADER = "VVCCvVV"
    HEADER_SIZE = 20
    MAX_PAYLOAD = 1024 * 1024

    attr_reader :id, :kind, :argument, :payload

    def self.encode(kind, id: 0, payload: "", more: false, status: 0, argument: 0, elapsed: 0)
      [payload.bytesize, id, kind, more ? 1 : 0, status, argument, elapsed, payload].pack("#{HEADER}a*")
    end

    # The block reads that many bytes.
    def initialize
      length, @id, @kind, @more, _status, @argument = yield(HEADER_SIZE).unpack(HEADER)
      raise ProtocolError, "a frame has #{length} bytes" if length > MAX_PAYLOAD

      @payload = yield(length)
    end

    def more? = @more == 1
  end
end
