#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "ops/builtin.hpp"

namespace consistency::app {
namespace {

template <class Command>
Status dispatch(const Command& command) {
  return run(command, ops::builtin_catalogue());
}

Status dispatch(const Message& message) {
  print(message.text);
  return Status::pass;
}

}  // namespace
}  // namespace consistency::app

int main(int argc, char** argv) {
  using namespace consistency;
  try {
    const app::Arguments arguments = app::parse_arguments(argc, argv);
    return static_cast<int>(
        std::visit([](const auto& command) { return app::dispatch(command); }, arguments));
  } catch (const BadInput& error) {
    app::notify(error.what());
    return static_cast<int>(Status::bad_input);
  } catch (const std::exception& error) {
    app::notify(std::string("could not test: ") + error.what());
    return static_cast<int>(Status::could_not_test);
  }
}
