# frozen_string_literal: true

require "rbconfig"
require_relative "output"

module Hearth
  # Makes the process look like an ordinary Ruby program to the user's code, and ends it.
  class Lifetime
    FRAMES_FD = 3
    TICKETS_FD = 4

    attr_reader :frames, :tickets

    def initialize
      @frames = IO.for_fd(FRAMES_FD, "r+b")
      @tickets = IO.for_fd(TICKETS_FD, "rb")
      @frames.sync = $stdout.sync = true
      @frames.close_on_exec = @tickets.close_on_exec = true
      @is_ending = false
      Signal.trap("TERM") { finish }
      detach_forks
    end

    # Tells SIGTERM's exit from one that the user's code asks for.
    def pass_on_if_ending(error)
      raise error if @is_ending
    end

    # Runs a Ruby script as this same process, with the protocol's descriptors.
    def replace_with(*arguments)
      Process.exec(RbConfig.ruby, "-Eutf-8", *arguments, FRAMES_FD => FRAMES_FD, TICKETS_FD => TICKETS_FD)
    end

    private

    def finish
      @is_ending = true
      raise SystemExit
    end

    # A fork that returns from the handler writes its response to nowhere, reads an end and exits.
    def detach_forks
      descriptors = [@frames, @tickets]
      hook = Module.new do
        define_method(:_fork) do
          super().tap do |pid|
            next unless pid.zero?

            descriptors.each { |io| io.reopen(File::NULL) }
            Output.disown
          end
        end
      end
      Process.singleton_class.prepend(hook)
    end
  end
end
