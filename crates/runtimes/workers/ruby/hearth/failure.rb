# frozen_string_literal: true

module Hearth
  # A function cannot be loaded, and the message says all there is to say.
  class LoadFailure < StandardError; end

  # Turns an exception into the text of a FAILED frame.
  module Failure
    WORKER_FOLDER = "#{File.dirname(__dir__)}/".freeze
    MAX_SUMMARY = 1000
    MAX_DETAIL = 64 * 1024
    MAX_FRAMES = 100
    MAX_CAUSES = 5

    class << self
      # One line with the error and its place in `code`, then the rest of the message and the stack.
      # An error that passed through none of the user's frames, such as a bad result, is placed at `handler`.
      def describe(error, code, handler = nil)
        return text(error.message) if error.is_a?(LoadFailure)

        code = File.realpath(code) if File.exist?(code)
        folder = "#{File.directory?(code) ? code : File.dirname(code)}/"
        summary, _, rest = title(error).partition("\n")
        summary = summary[0, MAX_SUMMARY] + place(error, folder, handler)
        detail = [rest, *stack(error), *causes(error), advice(error)].reject(&:empty?).join("\n")
        # A lone file's path is how hearth knows to put its name back.
        detail = detail.gsub(folder, "") if File.directory?(code)
        [summary.gsub(folder, ""), text(detail.byteslice(0, MAX_DETAIL))].reject(&:empty?).join("\n")
      end

      private

      def title(error)
        "#{error.class}: #{text(error.message).strip}"
      rescue StandardError
        error.class.to_s
      end

      def place(error, folder, handler)
        # Its message starts with the place.
        return "" if error.is_a?(SyntaxError)

        frames = [*error.backtrace, handler&.source_location&.join(":")].compact.map { |frame| text(frame) }
        own = frames.find { |frame| frame.start_with?(folder) && !frame.start_with?("#{folder}vendor/") }
        own&.match(/\A(.+?):(\d+)/) { |match| " (#{match[1]}, line #{match[2]})" } || ""
      end

      def stack(error)
        frames = [*error.backtrace].first(MAX_FRAMES).map { |frame| text(frame) }
        frames.reject { |frame| machinery?(frame) }.map { |frame| "  from #{frame}" }
      end

      def advice(error)
        return "" unless error.is_a?(LoadError) && error.path && !error.path.start_with?("/", ".")

        "If that is a gem, list it in a Gemfile beside the code."
      end

      def machinery?(frame) = frame.start_with?(WORKER_FOLDER) || frame.include?("/kernel_require.rb")

      def causes(error)
        chain = Enumerator.produce(error.cause) { |cause| cause&.cause }.take(MAX_CAUSES).compact
        chain.flat_map { |cause| ["caused by #{title(cause)}", *stack(cause)] }
      end

      def text(value) = value.to_s.dup.force_encoding(Encoding::UTF_8).scrub
    end
  end
end
