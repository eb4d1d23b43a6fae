// Users' files call much that their kernel never reaches, such as cuDNN for a baseline. So their
// library is bound lazily, and each function that nothing defines gets a stand-in that names it.

#include <dlfcn.h>
#include <link.h>

#include "cuda/runtime/control.h"
#include "cuda/runtime/device.hpp"

using namespace consistency::cuda;

namespace {

constexpr std::size_t most_named = 256;
std::vector<std::string> lacking;

[[noreturn]] void refuse_call(std::size_t number) {
  const std::string name = number < most_named - 1 ? lacking[number] : "a function";
  runtime::Device::get().watcher.refuse(
      "the simulator cannot run " + name + ", at " + runtime::caller()() +
      R"(, since neither it nor the file defines that. If another source file does, name it in "flags")");
}

constexpr auto stand_ins = []<std::size_t... Number>(std::index_sequence<Number...>) {
  return std::array<void (*)(), most_named>{[] { refuse_call(Number); }...};
}
(std::make_index_sequence<most_named>());

}  // namespace

void consistency_sim_adopt(void* library) {
  link_map* module = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&module));
  std::map<ElfW(Sxword), ElfW(Addr)> table;
  for (const ElfW(Dyn)* entry = module->l_ld; entry->d_tag != DT_NULL; ++entry)
    table[entry->d_tag] = entry->d_un.d_ptr;
  const std::span calls(std::bit_cast<const ElfW(Rela)*>(table[DT_JMPREL]),
                        table[DT_PLTRELSZ] / sizeof(ElfW(Rela)));
  for (const ElfW(Rela) & slot : calls) {
    const ElfW(Sym)& symbol =
        std::bit_cast<const ElfW(Sym)*>(table[DT_SYMTAB])[ELF64_R_SYM(slot.r_info)];
    const char* const name = std::bit_cast<const char*>(table[DT_STRTAB]) + symbol.st_name;
    if (*name == '\0' || ELF64_ST_BIND(symbol.st_info) == STB_WEAK ||
        dlsym(RTLD_DEFAULT, name) != nullptr || dlsym(library, name) != nullptr)
      continue;
    *std::bit_cast<void (**)()>(module->l_addr + slot.r_offset) =
        stand_ins.at(std::min(lacking.size(), most_named - 1));
    lacking.push_back(ptx::plain_name(name));
  }
}
