#include "apps/arguments.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>

namespace consistency::app {
namespace {

constexpr const char* description =
    "Runs an operator forward and backward on several contexts, compares the results and\n"
    "gradients, and says whether a difference is a bug or rounding.\n";

constexpr const char* footer = R"(Examples:
  consistency-check init linear > linear.json       write a spec to start from
  consistency-check linear.json --seed 7            check one seed
  consistency-check linear.json --seeds 0..10000    hunt for flaky seeds
  consistency-check linear.json --context cpu:f64 --context gpu:f16 --tolerance pytorch
  consistency-check linear.json --edges --seed 5    draw the inputs that break kernels
  consistency-check power linear.json               would this test notice a bug?
  consistency-check configs/ --format json          every spec of a folder, for a script

Exit codes:
  0  compared, and consistent      2  bad arguments or spec
  1  a mismatch or a broken guard  3  could not test)";

Seed parse_seed(std::string_view text, std::string_view source) {
  text = trim(text);
  Seed seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw BadInput(fmt::format("{}: \"{}\" is not a seed. Use a whole number from 0 to 2^64 - 1.",
                               source, text));
  }
  return seed;
}

SeedRange parse_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) {
    throw BadInput(
        fmt::format("--seeds: \"{}\" is not a range. Write A..B, such as 0..1000.", text));
  }
  const Seed first = parse_seed(text.substr(0, dots), "--seeds");
  const Seed end = parse_seed(text.substr(dots + 2), "--seeds");
  if (end <= first) {
    throw BadInput(
        fmt::format("--seeds: {} holds no seed. A..B runs from A up to, not including, B.", text));
  }
  return {first, end - first};
}

std::optional<SeedRange> chosen_seeds(const std::optional<std::string>& seed,
                                      const std::optional<std::string>& range) {
  if (range) return parse_range(*range);
  if (seed) return SeedRange{parse_seed(*seed, "--seed"), 1};
  for (const std::string variable : {"CONSISTENCY_SEED", "MXNET_TEST_SEED"}) {
    const char* const value = std::getenv(variable.c_str());
    if (value != nullptr && *value != '\0') return SeedRange{parse_seed(value, "$" + variable), 1};
  }
  return {};
}

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// CLI11 would read an empty value as no option at all, which hides an unset shell variable.
CLI::Option* add_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                      const std::string& help) {
  return command.add_option_function<std::string>(
      name, [&value](const std::string& text) { value = text; }, help);
}

void add_spec_options(CLI::App& command, Names& specs, Overrides& overrides) {
  command.add_option("SPEC", specs, "A spec file, a folder of them, or - for standard input")
      ->type_name("");
  command
      .add_option("--context", overrides.contexts,
                  "BACKEND:DTYPE or a JSON object. Repeatable; replaces the spec's contexts")
      ->type_name("C")
      ->allow_extra_args(false);
  add_text(command, "--tolerance", overrides.tolerance,
           "derived, mxnet, pytorch or a JSON object; replaces the spec's")
      ->type_name("T");
  command.add_flag("--edges", overrides.edges,
                   "Draw the inputs that break kernels: ties, pixel edges, huge and tiny values");
}

CLI::Validator between(int least, int most) { return CLI::Range(least, most).description(""); }

/// The options that fill in RunArguments. It must stay where it is while they are parsed.
class RunOptions {
 public:
  RunOptions(CLI::App& command, RunArguments& arguments, const std::string& seed_help)
      : arguments_(arguments) {
    arguments.jobs = usable_cores();
    add_spec_options(command, arguments.specs, arguments.overrides);
    CLI::Option* const one_seed = add_text(command, "--seed", seed_, seed_help)->type_name("N");
    add_text(command, "--seeds", range_, "Every seed from A up to, not including, B")
        ->type_name("A..B")
        ->excludes(one_seed);
    command.add_option("--case", matrix_case_, "Only this case of the matrix, counting from 0")
        ->type_name("N")
        ->check(between(0, 100'000));
    command.add_option("--format", format_, "What goes to standard output")
        ->type_name("text|json")
        ->check(CLI::IsMember({"text", "json"}).description(""));
    command
        .add_option("--jobs", arguments.jobs, "Seeds to run at once; one for each core by default")
        ->type_name("N")
        ->check(between(1, 1024));
  }

  /// Once they are parsed.
  void finish() const {
    arguments_.seeds = chosen_seeds(seed_, range_);
    arguments_.json = format_ == "json";
    if (matrix_case_ >= 0) arguments_.matrix_case = matrix_case_;
  }

 private:
  RunArguments& arguments_;
  std::optional<std::string> seed_;
  std::optional<std::string> range_;
  std::string format_ = "text";
  int matrix_case_ = -1;
};

[[noreturn]] void reject_extras(const CLI::App& app) {
  const std::string extra = app.remaining(true).front();
  Names flags;
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  for (const CLI::Option* option : (chosen.empty() ? app : *chosen.front()).get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  if (!extra.starts_with('-'))
    throw BadInput(fmt::format("\"{}\" is one argument too many. See --help.", extra));
  throw BadInput(fmt::format("unknown option {}. {}", extra, suggest(extra, flags)));
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  CLI::App app(description, "consistency-check");
  app.footer(footer);
  app.set_version_flag("--version", "consistency-check " CONSISTENCY_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(26);

  CheckArguments check;
  check.program = argv[0];
  RunOptions check_options(
      app, check, "One seed. Else $CONSISTENCY_SEED, $MXNET_TEST_SEED, the spec's, or a fresh one");
  app.add_option("--repeat", check.repeats, "Run each seed N times, and report results that vary")
      ->type_name("N")
      ->check(between(1, 1'000'000));
  add_text(app, "--report", check.report, "Also write the report to this .json file")
      ->type_name("FILE");
  app.add_flag("--fail-fast", check.fail_fast, "Stop at the first failing seed");
  app.add_flag("--require-gpu", check.require_gpu,
               "Exit 3 without a device, rather than run gpu on the simulator");

  OpsArguments ops;
  InitArguments init;
  ValidateArguments validate;
  const auto add_command = [&](const char* name, const char* help) {
    return app.add_subcommand(name, help)->footer("");
  };
  add_command("ops", "List the operators, with their inputs and attributes")
      ->add_option("OP", ops.ops, "Only these")
      ->type_name("");
  add_command("contexts", "List the backends, and whether each can run here");
  CLI::App* const init_command = add_command("init", "Print a spec for an operator");
  init_command->add_option("OP", init.op, "The operator")->type_name("")->required();
  init_command
      ->add_flag("--source{source},--plugin{plugin},--python{python}", init.starter,
                 "Also write a kernel to start from, in CUDA, C or Python")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_spec_options(*add_command("validate", "Check specs without running them"), validate.specs,
                   validate.overrides);
  PowerArguments power;
  RunOptions power_options(*add_command("power", "Plant faults, and say which a spec would catch"),
                           power, "One seed. Else the environment's or the spec's, or seeds 0..8");

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Message{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return Message{std::string(version.what()) + "\n"};
  } catch (const CLI::ExtrasError&) {
    reject_extras(app);
  } catch (const CLI::ParseError& error) {
    throw BadInput(fmt::format("{}. See --help.", error.what()));
  }

  if (!app.get_subcommands().empty()) {
    if (!app.parse_order().empty()) {
      throw BadInput(fmt::format(
          "\"{0}\" is a command, and must come first. For a file or folder, write ./{0}.",
          app.get_subcommands().front()->get_name()));
    }
    if (app.got_subcommand("ops")) return ops;
    if (app.got_subcommand("init")) return init;
    if (app.got_subcommand("power")) {
      power_options.finish();
      return power;
    }
    return app.got_subcommand("validate") ? Arguments(validate) : ContextsArguments{};
  }
  check_options.finish();
  return check;
}

}  // namespace consistency::app
