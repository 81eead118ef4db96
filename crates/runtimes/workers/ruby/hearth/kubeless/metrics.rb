# frozen_string_literal: true

module Hearth
  module Kubeless
    # Kubeless's three metrics, by method.
    class Metrics
      TYPE = "text/plain; version=0.0.4; charset=utf-8"
      BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Float::INFINITY].freeze
      # A caller can make up any number of others.
      METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS].freeze

      Tally = Struct.new(:buckets, :seconds, :failures)

      def initialize
        @tallies = Hash.new { |all, method| all[method] = Tally.new([0] * BOUNDS.size, 0.0, 0) }
      end

      def measure(method)
        started = now
        has_failed = true
        yield.tap { has_failed = false }
      ensure
        record(@tallies[METHODS.include?(method) ? method : "OTHER"], now - started, has_failed)
      end

      def to_s
        [
          family("function_calls_total", "counter", "Calls to the function") { [["", "", _1.buckets.sum]] },
          family("function_failures_total", "counter", "Calls that raised") { [["", "", _1.failures]] },
          family("function_duration_seconds", "histogram", "Time per call") { histogram(_1) }
        ].join
      end

      private

      def record(tally, seconds, has_failed)
        tally.buckets[BOUNDS.index { |bound| seconds <= bound }] += 1
        tally.seconds += seconds
        tally.failures += 1 if has_failed
      end

      # The block gives a tally's samples: each a suffix of the name, further labels, and a value.
      def family(name, type, help)
        samples = @tallies.flat_map do |method, tally|
          yield(tally).map { |suffix, labels, value| "#{name}#{suffix}{method=\"#{method}\"#{labels}} #{value}\n" }
        end
        "# HELP #{name} #{help}\n# TYPE #{name} #{type}\n#{samples.join}"
      end

      def histogram(tally)
        count = 0
        buckets = BOUNDS.zip(tally.buckets).map do |bound, calls|
          ["_bucket", ",le=\"#{bound.finite? ? bound : "+Inf"}\"", count += calls]
        end
        [*buckets, ["_sum", "", tally.seconds], ["_count", "", count]]
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end
end
