# frozen_string_literal: true

require_relative "bundle"
require_relative "connection"
require_relative "server"

module Hearth
  # Runs a sample function, so that the real one finds everything required and cached.
  module Rehearsal
    MULTIPART = "--x\r\ncontent-disposition: form-data; name=\"a\"\r\n\r\n1\r\n--x--\r\n"
    REQUESTS = [
      ["GET\n/?a=1\nhost\nlocalhost\ncookie\na=1\nx-fission-params-id\n1", ""],
      ["POST\n/\ncontent-type\napplication/json\ncontent-length\n7", '{"a":1}'],
      ["POST\n/\ncontent-type\napplication/x-www-form-urlencoded\ncontent-length\n3", "a=1"],
      ["POST\n/\ncontent-type\nmultipart/form-data; boundary=x\ncontent-length\n#{MULTIPART.size}", MULTIPART]
    ].freeze

    class << self
      def perform(adapter_class, sample)
        adapter_class.rehearse(sample, Bundle.of(sample)) do |adapter|
          connect do |worker, hearth|
            server = Server.new(worker, adapter, sample)
            REQUESTS.each do
              server.serve_next
              reply = hearth.receive
              warn "the rehearsal failed: #{reply.payload}" if reply.kind == Frame::FAILED
            end
          end
        end
        GC.start
      end

      private

      def connect
        requests, tickets, replies, output = pipes = [pipe_with(frames), pipe_with("t" * REQUESTS.size), *IO.pipe]
        yield Connection.new(requests, output, tickets), Connection.new(replies, nil, nil)
      ensure
        pipes&.each(&:close)
      end

      def frames
        REQUESTS.sum("") { |head, body| Frame.encode(Frame::REQUEST, id: 1, payload: head + body, argument: head.size) }
      end

      def pipe_with(bytes)
        reader, writer = IO.pipe(binmode: true)
        writer.write(bytes)
        writer.close
        reader
      end
    end
  end
end
