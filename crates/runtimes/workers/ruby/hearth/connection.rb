# frozen_string_literal: true

require "io/wait" unless IO.method_defined?(:wait_readable)

require_relative "frame"

module Hearth
  # Frames and tickets. The process exits when hearth has gone.
  class Connection
    def initialize(input, output, tickets)
      @input = input
      @output = output
      @tickets = tickets
    end

    # Reads nothing beyond the frame, so the next is still there for a process that replaces this one.
    def receive
      Frame.new do |size|
        bytes = @input.read(size)
        bytes&.bytesize == size ? bytes : raise(SystemExit)
      end
    rescue Errno::ECONNRESET
      raise SystemExit
    end

    def transmit(...)
      @output.write(Frame.encode(...))
    rescue Errno::EPIPE, Errno::ECONNRESET
      raise SystemExit
    end

    def input? = !@input.wait_readable(0).nil?

    def take_ticket? = @tickets.read_nonblock(1, exception: false).is_a?(String)
  end
end
