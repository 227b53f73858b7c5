#pragma once

#include <cstddef>

// Every fixed limit of the engine. docs/limits.md states them for users.
namespace pinbad::sql::limits {

// Levels of operators, calls and parentheses. Bounds the stack, which must fit in 1 MiB under the sanitizers.
inline constexpr std::size_t kDepth = 256;
inline constexpr std::size_t kDepthOfSelect = 8;  // What a subquery, derived table or view counts for.

inline constexpr std::size_t kJoinTables = 61;         // Sets of tables are bits of one word.
inline constexpr std::size_t kStatementTables = 1024;  // Mentions of tables.
inline constexpr std::size_t kColumns = 4096;          // Of a table or a result.
inline constexpr std::size_t kNameCharacters = 64;     // Of a database, table, column, key or variable.
inline constexpr std::size_t kAliasBytes = 255;
inline constexpr std::size_t kVarcharCharacters = 16383;  // What a result claims for text of unknown length.
inline constexpr std::size_t kCommentBytes = 8192;        // Also for a column's default.

inline constexpr std::size_t kTextBytes = std::size_t{64} << 20U;  // Of one computed value.
inline constexpr std::size_t kRegexpPatternBytes = 65536;
// A regular expression gets memory by the size of its program. What that leaves is its cache of states.
inline constexpr std::size_t kRegexpMemoryMin = std::size_t{64} << 10U;
inline constexpr std::size_t kRegexpMemoryMax = std::size_t{2} << 20U;
inline constexpr std::size_t kRegexpMemoryPerInstruction = 256;
// Instructions of the compiled pattern times bytes of text: a match cannot be interrupted, so it must be short.
inline constexpr std::size_t kRegexpWork = std::size_t{1} << 26U;

// Of a view's filter. Work is as Context::tick() counts it: a unit takes up to about 100 ns.
inline constexpr std::size_t kFilterWork = std::size_t{1} << 18U;  // To test one value.
inline constexpr std::size_t kFilterBindingWork = std::size_t{1} << 22U;
inline constexpr std::size_t kFilterOverdraft = std::size_t{16} << 10U;  // For its buffers, when memory is full.

inline constexpr std::size_t kVariables = 1024;  // That a session has set, user and system ones together.
inline constexpr std::size_t kVariableBytes = std::size_t{256} << 10U;  // Of all their values.
inline constexpr std::size_t kWarnings = 64;                            // Kept for SHOW WARNINGS; all are counted.

}  // namespace pinbad::sql::limits
