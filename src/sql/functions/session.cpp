#include <algorithm>
#include <array>
#include <thread>

#include "sql/context/session_state.h"
#include "sql/functions/functions.h"

namespace pinbad::sql {
namespace {

Value database(Call& c) {
  const std::string& name = c.context.session().database;
  return name.empty() ? Value() : Value::of_text(name);
}

Value user(Call& c) {
  const Identity& identity = c.context.session().identity;
  return c.copy_of(identity.user + "@" + identity.host.substr(0, identity.host.rfind(':')));
}

// A variable has the type of the value that it holds when the statement starts.
void become(Call& c, const Value& value) {
  c.args = {make_constant(c.context, value)};
  c.domain = value.is_null() ? Domain::of(Type::text) : c.args[0]->domain;
}

void prepare_user_variable(Call& c) { become(c, c.context.session().variables.user(c.args[0]->eval().text()).value()); }

template <bool kGlobal>
void prepare_system_variable(Call& c) {
  become(c, c.context.session().variables.system(c.args[0]->eval().text(), kGlobal).value());
}

Value sleep(Call& c) {
  constexpr Duration kNap = std::chrono::milliseconds(5);
  const Clock& clock = c.context.clock();
  const Instant end =
      clock.now() + duration_cast<Duration>(std::chrono::duration<double>(std::clamp(c.real(0), 0.0, 1e9)));
  for (Instant now = clock.now(); now < end; now = clock.now()) {
    c.context.check_interrupt();
    std::this_thread::sleep_for(std::min(kNap, end - now));
  }
  return Value::of_integer(0);
}

using enum Type;
using enum Function::Traits;

constexpr auto kFunctions = std::to_array<Function>({
    {"database|schema", "", text, database, nullptr, of_session},
    {"user|session_user|system_user", "", text, user, nullptr, of_session},
    {"current_user", "", text, [](Call& c) { return c.copy_of(c.context.session().identity.user + "@%"); }, nullptr,
     of_session},
    {"connection_id", "", integer,
     [](Call& c) { return Value::of_integer(c.context.session().identity.connection_id); }, nullptr, of_session},
    {"found_rows", "", integer, [](Call& c) { return c.whole(c.context.session().found_rows); }, nullptr, of_session},
    {"version", "", text, [](Call&) { return Value::of_text(kServerVersion); }},
    {"last_insert_id", "", integer, [](Call&) { return Value::of_integer(0); }},
    {Operator::user_variable, "t", null, first_argument, prepare_user_variable, of_session},
    {Operator::session_variable, "t", null, first_argument, prepare_system_variable<false>, of_session},
    {Operator::global_variable, "t", null, first_argument, prepare_system_variable<true>, of_session},
    {"sleep", "r", integer, sleep, nullptr, random},
});

}  // namespace

std::span<const Function> session_functions() { return kFunctions; }

}  // namespace pinbad::sql
