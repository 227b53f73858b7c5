#pragma once

// States a precondition or an invariant: something that only a bug of ours can break, never input. It is checked in
// every build, so the tests run the same checks as the daemon; keep it out of loops that run for each event.
#define PINBAD_ASSERT(condition) ((condition) ? void() : ::pinbad::fail_assertion(#condition, __FILE__, __LINE__))

namespace pinbad {

[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace pinbad
