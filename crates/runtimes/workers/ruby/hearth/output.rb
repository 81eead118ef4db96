# frozen_string_literal: true

module Hearth
  # Marks what a handler prints with its request's id. Another thread or a fork may be doing any request's work.
  module Output
    ID_HEADERS = { "fission" => "x-fission-request-id", "kubeless" => "x-request-id" }.freeze
    NO_REQUEST = "\x1fhearth:\x1e"

    # `puts`, `print`, `p` and Logger all end in `write`.
    module Stream
      def write(*parts)
        mark = Output.mark unless @hearth_is_reopened
        return super unless mark

        super(mark, *parts, NO_REQUEST) - mark.bytesize - NO_REQUEST.bytesize
      end

      # It may no longer lead to the log.
      def reopen(...)
        @hearth_is_reopened = true
        super
      end
    end

    # Ruby writes warnings past `$stderr.write`.
    module Warnings
      def warn(message, category: nil, **)
        return super unless Output.mark && message.is_a?(String)

        $stderr.write(message) if category.nil? || Warning[category]
        nil
      end
    end

    class << self
      def install(convention)
        # Names are every other field, after the method and the path.
        @id_pattern = /\A(?:.*\n.*\n)+?#{ID_HEADERS.fetch(convention)}\n(.+)/
        [$stdout, $stderr].each { |stream| stream.extend(Stream) }
        Warning.extend(Warnings)
      end

      def during(head)
        Thread.current.thread_variable_set(:hearth_head, head)
        yield
      ensure
        disown
      end

      def disown = Thread.current.thread_variable_set(:hearth_head, nil)

      # The id is looked for only when the handler prints.
      def mark
        head = Thread.current.thread_variable_get(:hearth_head)
        "\x1fhearth:#{Regexp.last_match(1)}\x1e" if head&.match(@id_pattern)
      end
    end
  end
end
