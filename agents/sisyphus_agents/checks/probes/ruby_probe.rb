# Loaded into Ruby. It listens to RSpec, Minitest and test-unit, and writes one line for each test.
# It requires nothing, since a gem that is loaded before Bundler may be of the wrong version.
module SisyphusProbe
  NESTED = "SISYPHUS_INSIDE_TESTS" # a runner that a test starts reports nothing
  ROOT = "#{ENV['SISYPHUS_ROOT']}/"

  class << self
    def note(fields)
      pairs = fields.map { |key, value| "#{quoted(key)}: #{value.is_a?(Numeric) ? value.to_f : quoted(value)}" }
      line = "{#{pairs.join(', ')}}\n"
      @out.write(line)
      @failures.write(line) if fields[:state] == "failed"
    end

    def quoted(value)
      text = value.to_s.dup.force_encoding("UTF-8").scrub
      %("#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\u%04x', character.ord) }}")
    end

    def result(name, title, path, state, output, seconds)
      file = path ? File.expand_path(path).delete_prefix(ROOT) : ""
      note(name: name, title: title, file: file, state: state, output: output.to_s[0, 4000], seconds: seconds || 0)
    end

    def running?
      @depth == 1
    end

    def run
      @out ||= File.open(File.join(ENV["SISYPHUS_REPORTS"], "tests-ruby-#{Process.pid}.jsonl"), "a")
      @failures ||= File.open(File.join(ENV["SISYPHUS_REPORTS"], "failures.jsonl"), "a")
      @out.sync = @failures.sync = true
      ENV[NESTED] = "1"
      @depth = (@depth || 0) + 1
      note(event: "begin") if running?
      value = yield
      note(event: "end") if running?
      value
    ensure
      @depth -= 1
    end
  end

  module RSpecReporter
    STATES = { passed: "passed", failed: "failed", pending: "skipped" }.freeze

    def report(*)
      SisyphusProbe.run do
        picks = SisyphusProbe.running? && ::RSpec.configuration.only_failures?
        SisyphusProbe.note(event: "flaw", flaw: "picks-tests") if picks
        super
      end
    end

    def example_finished(example)
      result = example.execution_result
      if SisyphusProbe.running? && (state = STATES[result.status])
        path = example.metadata[:rerun_file_path]
        output = result.exception&.message
        SisyphusProbe.result(example.full_description, example.description, path, state, output, result.run_time)
      end
      super
    end
  end

  module Run
    def run(*)
      SisyphusProbe.run { super }
    end
  end

  module MinitestReporter
    def record(result)
      if SisyphusProbe.running?
        state = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
        title = result.name.to_s.sub(/\Atest_\d{4}_/, "") # a spec's tests are numbered in their order
        output = result.failures.map(&:message).join("\n")
        SisyphusProbe.result("#{result.klass}##{title}", title, result.source_location&.first, state, output, result.time)
      end
      super
    end
  end

  module TestUnitCase
    def run(result, *)
      known = result.faults.size
      super
    ensure
      if SisyphusProbe.running?
        faults = result.faults.drop(known).reject { |fault| fault.label == "Notification" }
        failures = faults.reject { |fault| %w[Omission Pending].include?(fault.label) }
        state = failures.any? ? "failed" : faults.any? ? "skipped" : "passed"
        SisyphusProbe.result(name, method_name, nil, state, failures.map(&:message).join("\n"), elapsed_time)
      end
    end
    ruby2_keywords :run if respond_to?(:ruby2_keywords, true)
  end

  unless ENV[NESTED]
    ENV["SISYPHUS_SNAPSHOT_VARIABLES"].to_s.split.each { |name| ENV.delete(name) }
    name_of = Module.instance_method(:name)
    TracePoint.new(:end) do |point|
      case name_of.bind(point.self).call
      when "RSpec::Core::Reporter" then point.self.prepend(RSpecReporter)
      when "Minitest::CompositeReporter"
        point.self.prepend(MinitestReporter)
        ::Minitest.singleton_class.prepend(Run)
      when "Test::Unit::AutoRunner" then point.self.prepend(Run)
      when "Test::Unit::TestCase" then point.self.prepend(TestUnitCase) if point.self.method_defined?(:elapsed_time)
      end
    end.enable
  end
end
