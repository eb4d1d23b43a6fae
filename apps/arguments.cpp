#include "apps/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <CLI/CLI.hpp>

#include "apps/option_values.hpp"
#include "libconsistency/external/simulator.hpp"
#include "libconsistency/hunt/trial.hpp"
#include "libconsistency/io/memory_limit.hpp"

namespace consistency::app {
namespace {

constexpr const char* description =
    "Runs an operator forward and backward on several contexts, compares the results and\n"
    "gradients, and says whether a difference is a bug or rounding.\n";

constexpr const char* footer = R"(Examples:
  consistency-check init linear > linear.json       write a spec to start from
  consistency-check linear.json --seed 7            check one seed
  consistency-check linear.json --seeds 0..10000    look for flaky seeds
  consistency-check hunt linear.json                find the input that breaks a kernel
  consistency-check shrink linear.json --seed 42    the smallest spec that still fails
  consistency-check linear.json --context cpu:f64 --context gpu:f16 --tolerance pytorch
  consistency-check linear.json --edges --seed 5    draw the inputs that break kernels
  consistency-check power linear.json               would this test notice a bug?
  consistency-check configs/ --report junit.xml     every spec of a folder, for CI

Exit codes:
  0  compared, and consistent      2  bad arguments or spec
  1  a mismatch or a broken guard  3  could not test)";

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

/// The help shows the choices as a|b, which is where the shells' completions read them.
CLI::Option* one_of(const Names& choices, CLI::Option* option) {
  return option->type_name(fmt::format("{}", fmt::join(choices, "|")))
      ->check(CLI::IsMember(choices).description(""));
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
  command
      .add_option_function<std::string>(
          "--max-memory",
          [&overrides](const std::string& size) { overrides.max_memory = parse_memory_size(size); },
          "Refuse a case that needs more, such as 4G; by default what is available")
      ->type_name("SIZE");
}

CLI::Validator between(int least, int most) { return CLI::Range(least, most).description(""); }

/// Declares the options that fill in RunArguments. CLI11 keeps pointers into this object, so it
/// must not move until parsing is over.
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
    command.add_option("--jobs", arguments.jobs, "Threads; one for each core by default")
        ->type_name("N")
        ->check(between(1, 1024));
  }

  bool has_range() const { return range_.has_value(); }
  bool has_open_range() const { return range_ && range_->ends_with(".."); }

  /// Call it after parsing.
  void finish() const {
    arguments_.seeds = chosen_seeds(seed_, range_);
    if (matrix_case_ >= 0) arguments_.matrix_case = matrix_case_;
  }

 private:
  RunArguments& arguments_;
  std::optional<std::string> seed_;
  std::optional<std::string> range_;
  int matrix_case_ = -1;
};

void add_output_options(CLI::App& command, Outputs& outputs) {
  static const std::map<std::string, Format> formats{{"text", Format::text},
                                                     {"json", Format::json},
                                                     {"junit", Format::junit},
                                                     {"github", Format::github}};
  CLI::Option* const format = one_of(
      {"text", "json", "junit", "github"},
      command.add_option_function<std::string>(
          "--format", [&outputs](const std::string& name) { outputs.format = formats.at(name); },
          "What goes to standard output. github is text with annotations"));
  command
      .add_option("--report", outputs.files,
                  "Also write the report to this .json, .xml or .html file. Repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_flag("--quiet", outputs.is_quiet, "Print only the failing seeds, one a line")
      ->excludes(format);
}

void add_search_options(CLI::App& command, SearchArguments& arguments,
                        const std::string& duration_help) {
  command
      .add_option_function<std::string>(
          "--for",
          [&arguments](const std::string& text) { arguments.duration = parse_duration(text); },
          duration_help)
      ->type_name("TIME");
  command
      .add_option("--repeat", arguments.repeats,
                  "Run each seed N times, and report results that vary")
      ->type_name("N")
      ->check(between(1, 1'000'000));
}

void add_check_options(CLI::App& app, CheckArguments& check) {
  add_search_options(app, check, "Run seed after seed for this long, such as 60s or 2h");
  add_output_options(app, check.outputs);
  app.add_option("--filter", check.filters,
                 "Only the cases whose file, name, operator or cell has this text. Takes * and ?, "
                 "and is repeatable")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  CLI::Option* const shard =
      app.add_option_function<std::string>(
             "--shard", [&check](const std::string& text) { check.shard = parse_shard(text); },
             "Run part I of N, counting from 0, for merge to join")
          ->type_name("I/N")
          ->excludes("--for");
  add_text(app, "--save", check.save,
           "Write failures to this folder, as specs that replay anywhere")
      ->type_name("DIR");
  CLI::Option* const suggest =
      app.add_flag("--suggest-tolerance", check.suggests_tolerance,
                   "Find the rtol and atol that these seeds need, and what those miss")
          ->excludes(shard);
  app.add_option_function<std::string>(
         "--flake-rate", [&check](const std::string& text) { check.flake_rate = parse_rate(text); },
         "The share of seeds that the suggestion may fail on")
      ->type_name("R")
      ->needs(suggest);
  app.add_flag("--fail-fast", check.fail_fast, "Stop at the first failing seed");
  app.add_flag("--strict", check.strict,
               "Exit 3 unless every result and gradient of every context is compared and decided");
  app.add_option("--sample", check.overrides.sample,
                 "Judge about N elements of each tensor, chosen by the seed")
      ->type_name("N")
      ->check(between(1, 1'000'000'000));
  app.add_flag("--bisect", check.is_for_bisect)
      ->description("Exit as git bisect run wants: 125 to skip a commit, 128 to stop")
      ->disable_flag_override();
  app.add_flag("--require-gpu", check.require_gpu,
               "Exit 3 without a device, rather than run gpu on the simulator");
}

void add_hunt_options(CLI::App& command, HuntArguments& hunt) {
  add_search_options(command, hunt,
                     "Hunt for this long in all; by default up to 30s for each spec");
  command
      .add_option("--trials", hunt.trials,
                  "Stop after N trials of each case. With no --for, this repeats exactly")
      ->type_name("N")
      ->check(between(1, 1'000'000'000));
  one_of(hunt::kind_names,
         command.add_option("--skip", hunt.skipped, "Leave out these trials. Repeatable"))
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_flag("--large", hunt.is_large, "Also try tensors past 2^31 elements");
  add_text(command, "--save", hunt.save, "Write the findings to this folder, as specs that replay")
      ->type_name("DIR");
  add_output_options(command, hunt.outputs);
  for (const char* const of_seeds : {"--seeds", "--quiet"})
    command.remove_option(command.get_option(of_seeds));
}

void finish_check(const RunOptions& options, CheckArguments& check) {
  options.finish();
  check.is_open_ended = check.duration && !options.has_range();
  if (check.shard && options.has_open_range())
    throw BadInput("--shard needs a range with an end, such as --seeds 0..1000000.");
}

void add_module_options(CLI::App& command, ModuleArguments& module) {
  for (const char* const own : {"SPEC", "--context", "--case", "--filter"})
    command.remove_option(command.get_option(own));
  command.add_option("PROBLEM", module.problem, "Defines Model, get_inputs and get_init_inputs")
      ->type_name("")
      ->required();
  command.add_option("SOLUTION", module.solution, "Defines ModelNew")->type_name("")->required();
  const auto add_value = [&](const std::string& name, const std::string& type,
                             const std::string& help) {
    const auto keep = [&module, name](const Names& values) {
      for (const std::string& value : values)
        module.options.push_back(fmt::format("{}={}", name, value));
    };
    command.add_option_function<Names>(name, keep, help)->type_name(type)->allow_extra_args(false);
  };
  const auto add_switch = [&](const std::string& name, const std::string& help) {
    command.add_flag_callback(
        name, [&module, name] { module.options.push_back(name); }, help);
  };
  add_value("--set", "NAME=VALUE", "Change a size of the problem's. Repeatable");
  add_value("--dtype", "D", "Of the inputs and parameters; by default the problem's");
  add_value("--device", "DEVICE",
            "cpu, cuda, cuda-sim or gpu; by default cuda, if PyTorch finds one");
  add_value("--allow", "FREEDOM", "A freedom that the solution takes, or tf32. Repeatable");
  add_switch("--backward", "Check the gradients too");
  add_switch("--eval", "Put the models in evaluation mode");
}

void add_simulate_options(CLI::App& command, SimulateArguments& simulate) {
  command.add_option("COMMAND", simulate.command, "A program and its arguments, after --")
      ->type_name("")
      ->required();
  command.add_option("--arch", simulate.arch, "The simulated device; sm_80 by default")
      ->type_name("sm_NN")
      ->check(CLI::IsMember(external::architecture_names()).description(""));
  command.add_option("--waive", simulate.waivers, "Pass over a guard at one line. Repeatable")
      ->type_name("GUARD@FILE:LINE")
      ->allow_extra_args(false)
      ->check([](const std::string& waiver) { return external::waiver_problem(waiver); });
  command.add_option("--seed", simulate.seed, "Of the order of blocks and warps; 0 by default")
      ->type_name("N");
}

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

bool is_for_bisect(int argc, const char* const* argv) {
  return std::ranges::count(std::span(argv, argc), std::string_view("--bisect")) > 0;
}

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
  add_check_options(app, check);

  OpsArguments ops;
  InitArguments init;
  ValidateArguments validate;
  const auto add_command = [&](const char* name, const char* help) {
    return app.add_subcommand(name, help)->footer("");
  };
  CLI::App* const ops_command =
      add_command("ops", "List the operators, with their inputs and attributes");
  ops_command->add_option("OP", ops.ops, "Only these")->type_name("");
  one_of({"text", "json", "markdown"},
         ops_command->add_option("--format", ops.format, "The last two are brief"));
  add_command("contexts", "List the backends, and whether each can run here");
  add_command("schema", "Print the JSON Schema of a spec, for editors");
  CLI::App* const init_command = add_command("init", "Print a spec for an operator");
  init_command->add_option("OP", init.op, "The operator")->type_name("")->required();
  init_command
      ->add_flag("--source{source},--plugin{plugin},--python{python}", init.starter,
                 "Also write a kernel to start from, in CUDA, C or Python")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_spec_options(*add_command("validate", "Check specs without running them"), validate.specs,
                   validate.overrides);
  PowerArguments power;
  CLI::App& power_command = *add_command("power", "Plant faults, and say which a spec would catch");
  RunOptions power_options(power_command, power,
                           "One seed. Else the environment's or the spec's, or seeds 0..8");
  one_of({"text", "json"},
         power_command.add_option_function<std::string>(
             "--format", [&](const std::string& name) { power.json = name == "json"; },
             "What goes to standard output"));
  HuntArguments hunt;
  hunt.program = argv[0];
  CLI::App& hunt_command =
      *add_command("hunt", "Vary a spec's shapes, layouts, values and call order until it fails");
  RunOptions hunt_options(hunt_command, hunt,
                          "Of the hunt. Else the environment's or the spec's, or 0");
  add_hunt_options(hunt_command, hunt);
  ShrinkArguments shrink;
  CLI::App& shrink_command =
      *add_command("shrink", "Print the smallest spec that still has a failure");
  RunOptions shrink_options(
      shrink_command, shrink,
      "The failing seed. Else the environment's or the spec's, or the first from 0 that fails");
  add_search_options(shrink_command, shrink,
                     "Print the best so far after this long; 5m by default");
  ModuleArguments module;
  module.check.program = argv[0];
  CLI::App& module_command =
      *add_command("module", "Check a KernelBench solution against its problem");
  RunOptions module_options(module_command, module.check,
                            "One seed; by default 0, which takes the problem's own inputs");
  add_check_options(module_command, module.check);
  add_module_options(module_command, module);
  SimulateArguments simulate;
  add_simulate_options(
      *add_command("simulate", "Run any program on the simulated device, with its guards"),
      simulate);
  const CLI::Option* const serve = app.add_flag("--serve")->group("");
  MergeArguments merge;
  CLI::App& merge_command = *add_command(
      "merge", "Join the JSON reports of all shards, and print one, as JSON by default");
  merge_command.add_option("REPORT", merge.reports, "A report file")->type_name("")->required();
  add_output_options(merge_command, merge.outputs);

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

  if (app.get_subcommands().empty()) {
    if (serve->count() > 0) return ServeArguments{};
    finish_check(check_options, check);
    return check;
  }
  if (!app.parse_order().empty()) {
    throw BadInput(
        fmt::format("\"{0}\" is a command, and must come first. For a file or folder, write ./{0}.",
                    app.get_subcommands().front()->get_name()));
  }
  if (app.got_subcommand("ops")) return ops;
  if (app.got_subcommand("schema")) return SchemaArguments{};
  if (app.got_subcommand("init")) return init;
  if (app.got_subcommand("simulate")) return simulate;
  if (app.got_subcommand("merge")) return merge;
  if (app.got_subcommand("module")) {
    finish_check(module_options, module.check);
    return module;
  }
  if (app.got_subcommand("hunt")) {
    hunt_options.finish();
    return hunt;
  }
  if (app.got_subcommand("shrink")) {
    shrink_options.finish();
    return shrink;
  }
  if (app.got_subcommand("power")) {
    power_options.finish();
    return power;
  }
  return app.got_subcommand("validate") ? Arguments(validate) : ContextsArguments{};
}

}  // namespace consistency::app
